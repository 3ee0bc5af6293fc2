import pytest

from skill_executor.packs.library import load_pack, shipped_pack, shipped_skills
from twinloop_types.errors import InputError

from support import edited, line_of


@pytest.mark.task("thread_rope")
@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("step: insert", "step: insret", "'insret' is unknown; use one of move_to,"),
        ("verifier: {check: threaded", "verifier: {check: look", "threaded"),
        ("$pull_m", "$pul_m", "declare it under `parameters`"),
        ("distance_m: $pull_m", "distance: 0.1", "Did you mean distance_m?"),
        ("distance_m: $pull_m", "distance_m: 120", "less than or equal to 0.5"),
        ("faults: [sensor_stale]", "faults: [diverged]", "no pack may handle diverged"),
        ("attempts: 4", "attempts: 1000", "less than or equal to 20"),
        ("retry_budget: 6", "retry_budget: .inf", "retry_budget is inf"),
        ("format: 2", "format: 9", "Upgrade twinloop"),
    ],
)
def test_a_bad_pack_is_refused_with_its_line(tmp_path, old, new, complaint):
    text = (shipped_pack("thread_rope") / "pack.yaml").read_text()
    (tmp_path / "pack.yaml").write_text(edited(text, old, new))
    with pytest.raises(InputError) as refusal:
        load_pack(str(tmp_path))
    assert f"pack.yaml:{line_of(text, old)}: " in str(refusal.value)
    assert complaint in str(refusal.value)


@pytest.mark.task("thread_rope")
def test_parameters_default_and_override():
    values = load_pack("thread_rope").bind({"pull_m": "0.15"})
    assert values == {"grasp_from_tip_m": 0.07, "pull_m": 0.15}


@pytest.mark.task("thread_rope")
@pytest.mark.parametrize(
    "given", [{"pull": "0.1"}, {"pull_m": "nan"}, {"pull_m": "1"}, {"pull_m": ""}]
)
def test_a_bad_parameter_is_refused(given):
    with pytest.raises(InputError, match="pull_m"):
        load_pack("thread_rope").bind(given)


@pytest.mark.parametrize("name", ["knot", "", "a\0b", "x" * 5000])
def test_an_unknown_skill_lists_the_shipped_ones(name):
    with pytest.raises(InputError, match=f"No skill .*{', '.join(shipped_skills())}"):
        load_pack(name)
