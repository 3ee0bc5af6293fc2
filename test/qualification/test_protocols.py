import pytest

from qualification.ledger.chain import Ledger

from support import write_profile


@pytest.fixture
def refusal(command, pack, tmp_path):
    def refusal(text, *flags):
        (path := tmp_path / "protocol.yaml").write_text(f"format: 1\nskill: brief\n{text}\n")
        before = Ledger().read()
        code, answer = command("qualify", "start", "--protocol", path, "--name", "one", *flags)
        assert code == 2
        assert Ledger().read() == before
        return answer["error"]

    return refusal


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('trials: 9\nseeds: "1000:1005"', "5 starts for 9 trials"),
        ("trials: 9\nseeds: 10:50", 'protocol.yaml:4: seeds: write "A:B", in quotes'),
        ("trials: 99\nsequential: {expected_rate: 0.8}", "not above thresholds.success"),
        ("trials: 9\nsequential: {expected_rate: 0.99}", "allow 32 or more"),
        (
            "trials: 99\nsequential: {expected_rate: 0.99}\nthresholds: {slice_success: 0.5}",
            "only for a fixed number",
        ),
        ("trials: 9\nslices: []\nthresholds: {slice_success: 0.5}", "no slices"),
        ("trials: 9\nslices: [specimen]", "no specimens"),
        ("trials: 9\nspecimens: [{name: a}]", "the plant draws its own"),
        ("trials: 9\njudge: operator\nspecimens: [{name: a}, {name: A}]", "one name"),
        ("trials: 9\njudge: operator\nfault: slip", "only the plant"),
        ("trials: 9\njudge: operator", "pass --cell"),
        ("trials: 9\naborted: excluded", "go together"),
        ("trials: 30\naborted: excluded\nmax_excluded: 4", "over a tenth"),
        ("trials: 9\nthresholds: {success: 95}", "protocol.yaml:4: thresholds.success is 95"),
        ("trials: 9\nthresholds: {sucess: 0.9}", "Did you mean success?"),
        ("trials: 9\nparameters: {speed: 2}", "no parameter 'speed'"),
        ("trials: 100001", "protocol.yaml:3"),
        ("seeds: '1000:1005'", "--trials"),
    ],
)
def test_a_contradictory_protocol_is_refused_before_anything_is_written(refusal, text, cause):
    assert cause in refusal(text)


def test_the_command_line_and_the_profile_may_not_contradict_it_either(refusal, tmp_path):
    assert "protocol.yaml:3: trials is 9, and the command" in refusal("trials: 9", "--trials", 8)
    numb = write_profile(tmp_path, "wrist: null")
    assert "wrist sensor" in refusal("trials: 9\nthresholds: {peak_force_n: 9}", "--profile", numb)
    assert "only with --cell" in refusal("trials: 9", "--attest", "hardware")


@pytest.mark.task("thread_rope")
def test_what_was_used_in_tuning_or_calibration_is_refused(refusal, command):
    tuned = command("qualify", "start", "thread_rope", "--seeds", "1000:1002", "--name", "one")
    assert (tuned[0], "seeds 1000:1002 were used for tuning" in tuned[1]["error"]) == (2, True)
    used = ("--seeds", "1005:1100", "--specimen", "Rope A", "--for", "calibration")
    assert command("ledger", "reserve", *used)[0] == 0
    assert "1005:1009 were used for calibration" in refusal("trials: 9\nseeds: '1000:1009'")
    specimen = "trials: 9\njudge: operator\nspecimens: [{name: rope_a}]"
    assert "rope_a was used for calibration" in refusal(specimen)


def test_seeds_are_drawn_afresh_and_around_those_that_were_used(campaign, command):
    command("ledger", "reserve", "--seeds", f"0:{2**31}", "--for", "training")
    found = [campaign("S", name=f"try{number}") for number in range(8)]
    seeds = {each["trials"][0]["seed"] for each in found}
    assert len(seeds) == 8
    assert min(seeds) >= 2**31
    assert found[0]["seeds_drawn"]


@pytest.mark.parametrize(("name", "cause"), [("one", "already"), ("../up", "ASCII"), ("", "ASCII")])
def test_a_name_is_plain_and_is_used_once(campaign, command, pack, name, cause):
    campaign("F")
    code, answer = command("qualify", "start", pack, "--trials", 1, "--name", name)
    assert (code, cause in answer["error"]) == (2, True)


def test_the_plant_is_not_asked_to_repeat_what_it_has_shown(campaign, refusal):
    campaign("SSF", "first", seeds="1000:1010")
    assert "1000:1002 were used for the campaign first" in refusal(
        "trials: 2\nseeds: '1000:1002'\nplant: ideal"
    )
    assert campaign("S", "paired", seeds="1000:1002", fault="slip")["counted"] == 1


def test_a_simulated_campaign_is_refused_on_physics_that_fail_a_gate(refusal, tmp_path):
    site = write_profile(tmp_path, "physics: {noslip_iterations: 0}")
    assert "physics.noslip_iterations" in refusal("trials: 9", "--profile", site)
