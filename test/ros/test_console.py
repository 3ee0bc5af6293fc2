"""The console in Chromium, on one cell. Set TWINLOOP_SCREENSHOTS to a folder to keep pictures."""

import json
import os
import signal
from pathlib import Path

import pytest
from playwright.sync_api import expect
from twinloop import msg

from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.loading import load_profile
from twinloop_io.ros import names
from twinloop_io.ros.entities import look_to_msg, sightings_from_msg
from twinloop_types.entities import TABLE
from twinloop_types.estimates import PARTS, Look

from browser import browser_page
from campaigns import brief_rope_pack
from ros_support import stand_up, twinloop
from support import COMMAND, edited, write_job, write_profile

SHARED_PROFILE = """control: {commissioning_speed: 1}
cameras:
  wrist:
    link: tool0
    frame: wrist_optical_frame
    optical_pose: {position_m: [0, 0.07, 0.07], rpy_rad: [-0.35, 0, 3.14]}
    calibration: {width_px: 160, height_px: 160, fx_px: 108, fy_px: 108, cx_px: 79.5, cy_px: 79.5}
    rate_hz: 10
    max_latency_s: 0.12
    depth_noise_at_1m_m: 0.004
    color_topic: wrist/color
    depth_topic: wrist/depth
"""
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
COLOR = "/camera/camera/color/image_raw"

expect.set_options(timeout=30_000)


@pytest.fixture
def console(shared_cell, probe, background, monkeypatch):
    monkeypatch.setenv("TWINLOOP_HOME", shared_cell.profile_path.removesuffix("/site.yaml"))

    def start(*words):
        process = background(*COMMAND, "console", "--json", *words)
        probe.until(lambda: process.output.endswith("\n"), "the console's link")
        process.url = json.loads(process.output)["url"]
        return process

    return start


def shoot(page, name):
    if folder := os.environ.get("TWINLOOP_SCREENSHOTS"):
        page.wait_for_timeout(1500)
        page.screenshot(path=Path(folder, f"{name}.png"))


def shows(page, selector, text):
    expect(page.locator(selector)).to_contain_text(text)


def tab(page, name):
    page.get_by_role("tab", name=name).click()


def endless_pack(folder):
    """It waits for far longer than a test."""
    steps = "[{step: wait, with: {for_s: 3000}}, {step: release}]"
    parameters = f"parameters: {{pace: {{description: '{MARKUP}', range: [1, 5], default: 2}}}}"
    path = Path(write_job(folder, steps, parameters, 3600), "pack.yaml")
    path.write_text(edited(path.read_text(), "A test.", f"'{MARKUP}'"))
    assert twinloop("pack", "build", folder, "--out", folder.with_suffix(".zip"))[0] == 0
    return folder.with_suffix(".zip")


def test_a_named_camera_is_shown_and_answers_a_look(console, probe):
    with browser_page() as page:
        page.goto(console().url)
        page.select_option("#filmed", "wrist")
        canvas = page.locator("#camera")
        probe.until(lambda: canvas.evaluate("c => c.width == c.height"), "the square picture")
        expect(page.locator("#no-picture")).to_be_hidden()
        shoot(page, "wrist")
        probe.until(lambda: probe.count_subscribers(COLOR) == 1, "the other camera to be let go")
    asking = probe.create_publisher(msg.Look, names.LOOK, 1)
    heard = probe.collect(msg.Items, names.SIGHTINGS)
    look = Look(PARTS, (TABLE,), cameras=("wrist",))
    probe.create_timer(0.2, lambda: asking.publish(look_to_msg(look)))
    probe.until(lambda: heard and heard[-1].registered, "the wrist camera's answer")
    answer = sightings_from_msg(heard[-1])
    assert answer.cameras == ("wrist",)
    assert abs(answer.seen[0].pose.position_m[2]) < 3 * answer.seen[0].sigma_m < 0.025


def test_a_pack_is_installed_run_and_stopped_and_its_goal_outlives_the_console(
    console, probe, tmp_path
):
    first, archive = console(), endless_pack(tmp_path / "endless")
    (altered := tmp_path / "altered.zip").write_bytes(
        archive.read_bytes().replace(b"wait", b"wail")
    )
    with browser_page() as page:
        page.goto(first.url)
        shows(page, "#mode", "ready")
        shows(page, "#robot", "SIMULATED")
        expect(page.locator("#veil")).to_be_hidden()
        expect(page.locator("#no-picture")).to_be_hidden()
        assert "#" not in page.url
        shoot(page, "idle")
        probe.until(lambda: probe.count_subscribers(COLOR) == 2, "the console to film")
        page.uncheck("#film")

        tab(page, "Packs")
        for file, said in ((altered, "altered.zip: altered"), (archive, "Installed probe")):
            page.set_input_files("#pack-form [name=file]", file)
            page.click("#install")
            shows(page, "#pack-form output", said)
        probe.until(lambda: probe.count_subscribers(COLOR) == 1, "the console to stop filming")
        tab(page, "Run")
        shows(page, "#run-form .about", MARKUP)
        shows(page, "#run-form .parameters", MARKUP)
        assert not page.locator("main img").count()

        page.click("#run")
        shows(page, "#goal-title", "Running: probe")
        shows(page, "#steps", "wait")
        page.click("#stop")
        shows(page, "#mode", "held")
        shows(page, "#result", "stopped")
        assert twinloop("status")[1]["fault"] == "stopped"
        page.click("#run")
        shows(page, "#step", "rejected")
        shows(page, "#result", "clear the cause, then resume")
        shoot(page, "held")
        page.click("#resume")
        shows(page, "#mode", "ready")
        page.click("#run")
        shows(page, "#goal-title", "Running: probe")
        page.reload()
        shows(page, "#goal-title", "Running: probe")

        first.send_signal(signal.SIGSTOP)
        shows(page, "#silence", "NOT LIVE")
        shows(page, "#mode", "not live")
        shoot(page, "disconnected")
        page.goto("about:blank")
        first.send_signal(signal.SIGCONT)
        first.ctrl_c()
        assert first.wait(30) == 0
        assert first.url.partition("#")[2] not in first.log

        page.goto(console().url)
        shows(page, "#goal-title", "Running")
        page.click("#cancel")
        shows(page, "#step", "cancelled")
        assert twinloop("status")[1]["fault"] is None


@pytest.mark.task("thread_rope")
def test_an_operator_conducts_a_campaign_and_then_sees_what_a_swap_voids(
    console, shared_cell, probe, tmp_path
):
    (protocol := tmp_path / "protocol.yaml").write_text(
        f"format: 1\nskill: {brief_rope_pack(tmp_path / 'brief')}\ntrials: 2\nseeds: '1003:1005'\n"
        "judge: operator\nspecimens: [{name: red, material: nylon}]"
    )
    twinloop("pack", "keygen", "--out", tmp_path / "key")
    twinloop("pack", "trust", tmp_path / "key.pub")
    served = console("--attest=hardware", "--operator=Ada", "--serial=7", f"--key={tmp_path}/key")
    with browser_page() as page:
        page.goto(served.url)
        tab(page, "Campaign")
        shows(page, "#attestation", "Ada attests hardware")
        shoot(page, "campaign_form")
        page.fill("[name=campaign]", "manned")
        page.set_input_files("[name=protocol]", protocol)
        page.click("#start")
        shows(page, "#prompt-title", "Set up the start · seed 1003 · red")
        shoot(page, "set_up")
        stand_up(probe, tmp_path / "brief", 1003)
        earlier = page.locator("#answers button").element_handle()
        page.click("#answers [value=ready]")
        shows(page, "#prompt-title", "Your verdict")
        shows(page, "#result", "claim is not shown")
        assert "timed_out" not in page.content()
        assert not earlier.is_visible()
        shows(page, "#goal-title", "a skill, during the campaign")
        shows(page, "#fault", "The campaign holds the arm")
        page.click("#stop")
        shows(page, "#fault", "a stop was requested")
        page.fill("#operator", "Grace")
        page.fill("#note", MARKUP)
        shoot(page, "verdict")
        page.click("#answers [value=pass]")
        shows(page, "#campaign-body", "Someone asked for a stop")
        page.click("#paused button")
        shows(page, "#campaign-form output", "The twin is held")
        expect(page.locator("#campaign-form output")).to_be_in_viewport()
        shoot(page, "refused")
        page.click("#resume")
        shows(page, "#mode", "ready")
        page.click("#paused button")
        shows(page, "#prompt-title", "seed 1004")
        expect(page.locator("#paused button")).to_have_count(0)
        shows(page, "#campaign-body", f"note: {MARKUP}")
        assert not page.locator("main img").count()
        page.click("#pause")
        page.click("#pause-yes")
        shows(page, "#paused", "paused). probe on site succeeded in 0 of 1")
        expect(page.locator("#prompt")).to_be_hidden()
        found = twinloop("qualify", "status", "manned")[1]
        (trial,) = found["trials"]
        assert (trial["judged_success"], trial["operator"], trial["note"]) == (
            True,
            "Grace",
            MARKUP,
        )
        assert found["sittings"][0]["attestation"]["serial"] == "7"

        tab(page, "Profile")
        page.fill("[name=profile]", other := write_profile(tmp_path, "camera: null"))
        page.click("#compare")
        shows(page, "#preview", "Lapses 1 campaign")
        shoot(page, "profile")
        write_profile(tmp_path, "camera: null\ncontrol: {commissioning_speed: 0.5}")
        page.click("#swap")
        shows(page, "#profile-form output", "not the one that was compared")
        shows(page, "#profile", fingerprint(load_profile(shared_cell.profile_path))[:12])
        page.click("#compare")
        page.click("#swap")
        shows(page, "#profile", f"site · {fingerprint(load_profile(other))[:12]}")
        shows(page, "#no-picture", "The profile has no camera")
        page.set_viewport_size({"width": 400, "height": 800})
        page.locator("#forces").scroll_into_view_if_needed()
        expect(page.locator("#stop")).to_be_in_viewport(ratio=1)
        page.locator("#identity").evaluate("() => scrollTo(0, 0)")
        shoot(page, "narrow")
