from pathlib import Path

import pytest

from skill_executor.packs.library import load_pack
from twinloop_types.errors import InputError

from support import Rig

FORMAT_1 = str(Path(__file__).parent / "format_1")
SAY = "procedure: [{step: say, with: {word: a}}]\n"
TYPED = """parameters:
  n: {type: integer, description: d, default: 2, range: [1, 3]}
  x: {description: d, default: 1, range: [0, 2]}
  f: {type: flag, description: d, default: false}
  c: {type: choice, description: d, choices: [a, b]}
"""


@pytest.mark.task("thread_rope")
def test_a_format_1_pack_still_loads_and_runs(profile):
    assert load_pack(FORMAT_1).bind({}) == {"grasp_from_tip_m": 0.07, "pull_m": 0.12}
    rig, steps = Rig(profile, task="thread_rope"), {}
    run = rig.executor.start(FORMAT_1, {}, 0.0)
    rig.run_until(lambda: steps.setdefault(run.progress.step) or "align_tip" in steps, 10)
    assert list(steps)[-3:] == ["look", "grasp", "align_tip"]


def test_values_have_their_parameters_types(harness):
    values = load_pack(harness.write(TYPED + SAY)).bind({"c": "b", "f": "Yes", "n": "3"})
    assert repr(values) == "{'n': 3, 'x': 1.0, 'f': True, 'c': 'b'}"


def test_every_bad_value_is_named(harness):
    with pytest.raises(InputError, match=r"whole number from 1 to 3.*true or false.*c has no def"):
        load_pack(harness.write(TYPED + SAY)).bind({"n": "1.5", "f": "maybe"})


DOUBLING = "".join(f"  p{n}: {{do: [{f'{{call: p{n + 1}}}, ' * 9}]}}\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("procedure: [{call: seat}]", "'seat' is not under `procedures`"),
        (
            "procedures: {a: {do: [{call: b}]}, b: {do: [{call: a}]}}\nprocedure: [{call: a}]",
            "a calls b calls a",
        ),
        (
            "procedures: {a: {takes: [n], do: [{step: doze}]}}\nprocedure: [{call: a}]",
            "a takes n",
        ),
        (
            f"procedures:\n{DOUBLING}  p12: {{do: [{{step: doze}}]}}\nprocedure: [{{call: p0}}]",
            "over 1000 entries",
        ),
        (TYPED + "procedure: [{when: {c: z}, do: [{step: doze}]}]", "c is never 'z'"),
        ("procedure: [{when: {c: z}, do: [{step: doze}]}]", "declare it under"),
        (
            TYPED + "procedure: [{when: {c: b}, do: [{step: wait, with: {for_s: $c}}]}]",
            "for_s is 'b'",
        ),
        (SAY + "parameters: {n: {description: d, default: 1}}", "give `range"),
        (SAY + "parameters: {n: {description: d, default: yes, range: [0, 2]}}", "the default"),
        (SAY + "requires: {sensors: [camera, [touch, sonar]]}", "'sonar'"),
        (SAY + "task: juggle", "'juggle'"),
    ],
)
def test_a_bad_pack_is_refused_with_a_line(harness, text, complaint):
    with pytest.raises(InputError, match=r"pack\.yaml:\d+: ") as refusal:
        load_pack(harness.write(text))
    assert complaint in str(refusal.value)


def test_format_1_has_none_of_the_newer_keys(harness):
    with pytest.raises(InputError, match=r"pack.yaml:5: aliases: .* write `format: 2`"):
        load_pack(harness.write(SAY + "aliases: [a]", version=1))
