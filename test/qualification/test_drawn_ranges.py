"""A certificate says nothing of values that no trial had."""

from qualification.tasks.declared import DeclaredTask
from qualification.tasks.loading import task_of

from campaigns import scripted
from support import write_job


def test_a_number_whose_range_the_task_does_not_state_is_certified_as_it_was_drawn(
    profile, command, key, tmp_path, monkeypatch
):
    monkeypatch.setattr(DeclaredTask, "drawn_ranges", lambda *_: {})
    rest = "parameters: {for_s: {description: How long., range: [1, 100]}}"
    skill = write_job(tmp_path / "job", "[{step: wait, with: {for_s: $for_s}}]", rest)
    scripted(
        profile,
        skill,
        "SRSS",
        trials=3,
        seeds="1000:1004",
        judge="operator",
        host="cell",
        external=True,
    )
    _, issued = command("qualify", "certify", "one", "--key", key, "--install")
    drawn = [
        float(task_of(skill).stage(profile, seed, {}).goal["for_s"]) for seed in (1000, 1002, 1003)
    ]
    assert issued["certificate"]["ranges"] == {"for_s": [min(drawn), max(drawn)]}
