"""The same skill on the seven-joint arms."""

import pytest

from support import assert_threaded


@pytest.mark.parametrize("name", ["fr3_hand", "gen3_2f85"])
def test_the_rope_is_threaded(command, name):
    status, document = command(
        "trials", "thread_rope", "--profile", name, "--seeds", "1000:1001", "--plant=ideal"
    )
    (trial,) = document["trials"]
    assert (status, trial["outcome"], trial["judged_success"]) == (0, "succeeded", True)
    assert_threaded(trial["truth"])
