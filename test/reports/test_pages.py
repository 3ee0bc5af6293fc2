"""Replays and reports, from real trials, in a browser."""

import base64
import gzip
import json
import shutil
from itertools import islice

import pytest

from qualification.batch import LocalTrial
from qualification.reports.replay import packed_replay
from qualification.trial import TrialSpec

from browser import browser_page
from campaigns import brief_pack, scripted
from support import SEED, write_pack

MARKUP = '</script><img src=x onerror="document.title=1"><b id="bold">'
PIXELS = "canvas => canvas.toDataURL()"


@pytest.fixture(scope="module")
def bag(profile, tmp_path_factory):
    """The rope is gripped, slips and is let go, and then the trial is interrupted."""
    folder = tmp_path_factory.mktemp("pack")
    steps = "[{step: look}, {step: grasp, with: {from_tip_m: 0.06}}, {step: align_tip}]"
    recovery = "recoveries: [{faults: [grasp_slipped], attempts: 1, do: [{step: release}]}]"
    recovery += "\nretry_budget: 1"
    staged = LocalTrial(profile, TrialSpec(write_pack(folder, steps, recovery), SEED, "slip"))
    with staged.trial.recording(folder / "bag", profile) as recorder:
        ticks = staged.ticks(recorder)
        assert any(staged.trial.progress.attempt == 2 for _ in ticks if staged.trial.progress)
        list(islice(ticks, 50))
    return folder / "bag"


def unpacked(text):
    return json.loads(gzip.decompress(base64.b64decode(text)))


@pytest.mark.task("thread_rope")
def test_a_replay_is_scrubbed_played_and_turned(command, bag, tmp_path):
    command("replay", bag, "--out", out := tmp_path / "a.html")
    with browser_page() as page:
        page.goto(out.as_uri())
        part = lambda name: page.locator(f"[data-part={name}]")  # noqa: E731
        page.get_by_text("0.0 of ").wait_for()
        header = page.locator("header").inner_text()
        assert "was interrupted" in header
        recovery = page.get_by_role("button", name="Attempt 2, after grasp_slipped").last
        pictures = [part("view").evaluate(PIXELS)]

        def redrawn():
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            pictures.append(part("view").evaluate(PIXELS))
            return pictures[-1] != pictures[-2]

        part("scrub").fill("30")
        assert (part("time").inner_text()[:3], part("step").inner_text()) == ("3.0", "grasp")
        assert redrawn()
        assert not redrawn()
        part("twin").uncheck()
        assert redrawn()
        part("view").drag_to(part("view"), target_position={"x": 60, "y": 200})
        assert redrawn()
        recovery.click()
        assert part("step").inner_text().endswith("attempt 2")
        part("play").click()
        page.get_by_role("button", name="Play").wait_for()
        assert part("scrub").input_value() == part("scrub").get_attribute("max")


@pytest.mark.task("thread_rope")
def test_a_replay_is_thinned_to_its_size_and_keeps_the_peak_force(profile, bag):
    whole, thin = (packed_replay(bag, profile, {}, *most)[0] for most in ((), (60_000,)))
    assert len(thin) <= 60_000 < len(whole)
    peaks_n = [max(filter(None, unpacked(each)["forces"]["grip"])) for each in (whole, thin)]
    assert peaks_n[0] == peaks_n[1] > 15


def test_a_report_opens_with_its_failures_replay_and_prints(
    command, profile, tmp_path, state_folder
):
    pack = brief_pack(tmp_path / "pack")
    command(
        "qualify",
        "start",
        pack,
        "--trials",
        2,
        "--seeds",
        f"{SEED}:{SEED + 5}",
        "--name",
        "real",
        "--plant=ideal",
    )
    (second,) = state_folder.glob("ledger/campaigns/real/000002/*.mcap")
    second.write_bytes(second.read_bytes() + b" ")
    command("qualify", "report", "real", "--out", out := tmp_path / "real.html")
    assert (
        "missing or changed"
        in command("replay", "real:2", "--out", tmp_path / "b.html")[1]["error"]
    )
    assert command("replay", "real:1", "--out", tmp_path / "b.html")[0] == 0
    scripted(profile, pack, "SFL", "noted", ending={"note": MARKUP})
    command("qualify", "report", "noted", "--out", noted := tmp_path / "noted.html")

    with browser_page() as page:
        page.goto(out.as_uri())
        assert page.locator("h1, h2").all_inner_texts()[:3] == [
            "Not qualified, on simulation evidence",
            "What was tested",
            "The bound as trials accumulate",
        ]
        assert page.locator("h3").all_inner_texts() == ["timed_out: 2 of 2"]
        assert page.locator("figure img").evaluate_all(
            "all => all.map(each => each.naturalWidth > 0)"
        ) == [True, True]
        for said in ("Any real robot", "missing or changed"):
            assert said in page.locator("body").inner_text()
        page.get_by_text("Replay attempt 1").click()
        page.get_by_text("0.0 of 0.").wait_for()
        assert page.pdf().startswith(b"%PDF")

        page.goto(noted.as_uri())
        assert page.locator("h3").count() == 2
        assert MARKUP in page.locator("body").inner_text()
        assert (page.locator("#bold").count(), page.title()) == (0, "noted: not qualified")


def test_a_record_with_no_bag_is_run_again_and_says_if_it_differs(command, tmp_path):
    pack, out = brief_pack(tmp_path / "<b>pack"), tmp_path / "a.html"
    command("trials", pack, "--seeds", f"{SEED}:{SEED + 1}", "--out", tmp_path, "--plant=ideal")
    (path,) = tmp_path.glob("*.json")
    command("replay", path, "--out", out)
    assert "ended exactly as its record says" in out.read_text()
    assert "&lt;b&gt;pack" in out.read_text()
    path.write_text(path.read_text().replace('"outcome": "failed"', '"outcome": "succeeded"'))
    command("replay", path, "--out", out)
    assert "DIFFERS from its record" in out.read_text()


@pytest.mark.task("thread_rope")
def test_what_is_no_trial_is_refused(command, bag, tmp_path):
    def refusal(*words):
        status, reply = command("replay", *words, "--out", tmp_path / "a.html")
        assert (status, (tmp_path / "a.html").exists()) == (2, False)
        return reply["error"]

    (tmp_path / "a.json").write_text("[1]")
    assert "not a trial's record" in refusal(tmp_path / "a.json")
    assert "no such recording" in refusal(tmp_path / "absent")
    assert "no campaign" in refusal("absent:1")
    assert "Give its own profile" in refusal(bag, "--profile", "fr3_hand")
    cut = shutil.copytree(bag, tmp_path / "cut")
    (file,) = cut.glob("*.mcap")
    file.write_bytes(file.read_bytes()[:5000])
    assert "mcap recover" in refusal(cut)
