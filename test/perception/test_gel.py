"""The gel tracker and `perceive slip`, on gels rendered from a script that is their truth."""

import json
import os
from dataclasses import dataclass, replace

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from perception_bridge.streams import video
from perception_bridge.touch.gel import GelTracker
from perception_bridge.touch.gel.events import GelEvents, watch
from perception_bridge.touch.gel.image import disorder
from twinloop_cli.answers import Commands
from twinloop_cli.commands.perceive.slip import slip
from twinloop_types.errors import InputError

from support import SEED


@dataclass(frozen=True)
class Pose:
    """Lengths are in marker pitches. An object that sticks moves with the shear."""

    depth: float = 0.0
    shear: tuple[float, float] = (0.0, 0.0)
    slid: float = 0.0
    turn_rad: float = 0.0
    flat: bool = False
    bend: float = 0.0
    """How far a soft object, which leaves no imprint, drags the markers in the middle."""


BARE, GRIPPED, LIFTED = Pose(), Pose(1.0), Pose(1.0, (0.0, 0.08))


class Gel:
    def __init__(self, size=(160, 120), pitch=20.0, staggered=False, noise=1.5, seed=SEED):
        self.random, self.pitch, self.noise = np.random.default_rng(seed), pitch, noise
        self.x, self.y = ((np.arange(side) - (side - 1) / 2) / pitch for side in size)
        counts = (np.array(size) // pitch).astype(int)
        self.markers = np.indices(counts).reshape(2, -1).T - (counts - 1) / 2
        self.markers[:, 0] += staggered * (np.floor(self.markers[:, 1]) % 2 - 0.5) / 2
        self.markers += self.random.normal(0, 0.02, self.markers.shape)
        slope = np.add.outer(self.y / self.y[-1], self.x / self.x[-1])[..., None]
        self.light = self.random.uniform(100, 160, 3) * (1 + slope * [0.1, -0.1, 0.05])

    def draw(self, pose):
        spread = 0.015 if pose.flat else 0.005
        markers = self.markers * (1 + spread * pose.depth) + pose.shear
        markers[:, 0] += pose.bend * np.exp(-np.square(self.markers).sum(axis=1) / 2)
        x, y = (
            np.exp(-(((axis - markers[:, i, None]) / 0.15) ** 2).clip(max=50))
            for i, axis in enumerate((self.x, self.y))
        )
        image = self.light * (1 - 0.75 * np.minimum(2 * y.T @ x, 1))[..., None]
        if pose.depth and not pose.flat:
            x, y = np.meshgrid(self.x - pose.shear[0], self.y - pose.shear[1] - pose.slid)
            cos, sin = np.cos(pose.turn_rad), np.sin(pose.turn_rad)
            size = min(self.x[-1], self.y[-1]) / 3  # The same object, whatever the markers' pitch.
            along, across = (cos * x + sin * y) / size, (cos * y - sin * x) / size
            dent = np.exp(-((along / 1.6) ** 2) - (across / 0.6) ** 2)
            slopes = np.dstack(np.gradient(dent)) * self.pitch * size
            image *= 1 + 0.2 * pose.depth * slopes @ [[1, -0.5, -0.5], [0, 0.87, -0.87]]
        image += self.noise * self.random.standard_normal(image.shape, np.float32)
        return image.round().clip(0, 255).astype(np.uint8)

    def film(self, poses):
        return [self.draw(pose) for pose in poses]


def rested(gel):
    tracker = GelTracker()
    tracker.rest()
    assert not tracker.update(gel.draw(BARE)).contact
    return tracker


def events_of(frames):
    tracker, events = GelTracker(), GelEvents()
    for rgb in frames:
        events.add(tracker.update(rgb))
    return events.slip_frame, events.lost_frame


def saved(path, frames, codec="mp4v"):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 25, frames[0].shape[1::-1])
    for rgb in frames:
        writer.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
    writer.release()
    return path


HOLD = [BARE] * 4 + [GRIPPED] * 4 + [LIFTED] * 12
SLIDE = [replace(LIFTED, slid=0.2 * step) for step in (1, 2, 3)]
DROP = HOLD + SLIDE + [BARE] * 2
SHAKE = [Pose(1 + 0.3 * np.cos(step), (0.1 * np.sin(2 * step), 0.08)) for step in range(14)]
FLAT = [BARE] * 4 + [replace(LIFTED, flat=True)] * 14
LAYOUTS = {
    "square": {},
    "staggered": {"staggered": True, "seed": SEED + 1},
    "dense": {"size": (200, 200), "pitch": 12.5, "seed": SEED + 2},
    "large_upright": {"size": (330, 440), "pitch": 55.0, "seed": SEED + 3},
    "noisy": {"noise": 6.0, "seed": SEED + 4},
    "noiseless": {"noise": 0.0, "seed": SEED + 5},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_shear_is_in_the_images_own_pixels(layout):
    gel = Gel(**LAYOUTS[layout])
    reading = rested(gel).update(gel.draw(Pose(shear=(0.12, -0.05))))
    assert reading.shear_px / gel.pitch == pytest.approx([0.12, -0.05], abs=0.005)


def test_markers_are_followed_beyond_half_a_pitch_and_back():
    gel = Gel()
    tracker = rested(gel)
    for shear in (0.2, 0.4, 0.6, 0.7, 0.0):
        reading = tracker.update(gel.draw(Pose(shear=(shear, 0.0))))
        assert reading.shear_px[0] / gel.pitch == pytest.approx(shear, abs=0.03)


@pytest.mark.parametrize("stagger", [0.0, 0.5])
def test_disorder_is_the_markers_scatter_whatever_the_lattice_and_lens(stagger):
    random = np.random.default_rng(SEED)
    for _ in range(20):
        cells = np.indices((14, 11)).reshape(2, -1).T - [6.5, 5.0]
        cells[:, 0] += stagger * (cells[:, 1] % 2)
        cells = cells[random.random(len(cells)) > 0.05]
        cells *= 1 - 0.001 * np.square(cells).sum(axis=1, keepdims=True)
        turn = cv2.getRotationMatrix2D((0, 0), random.uniform(0, 360), random.uniform(10, 60))
        assert disorder(cells @ turn[:, :2]) < 0.007
        scattered = cells + random.normal(0, 0.03, cells.shape)
        # The axes of a staggered lattice are oblique, which lengthens a step.
        assert 0.8 < disorder(scattered @ turn[:, :2]) / (0.03 * 2**0.5) < 1.2 + stagger


def test_normal_follows_depth_and_not_shear_or_gain():
    gel = Gel()
    tracker = rested(gel)
    dimmed = tracker.update((gel.draw(BARE) * [0.6, 0.7, 0.8]).astype(np.uint8))
    assert (dimmed.contact, dimmed.normal) == (False, 0)
    half, whole, sheared = (
        tracker.update(gel.draw(p)).normal for p in (Pose(0.5), GRIPPED, LIFTED)
    )
    assert whole == pytest.approx(2 * half, rel=0.1)
    assert sheared == pytest.approx(whole, rel=0.1)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_drop_is_found_at_its_frames(layout):
    slip_frame, lost_frame = events_of(Gel(**LAYOUTS[layout]).film(DROP))
    # Among dense markers the first step of the slide is under one cell of the relief's grid.
    assert 0 <= slip_frame - len(HOLD) <= (layout == "dense")
    assert lost_frame == len(HOLD + SLIDE)


@pytest.mark.parametrize("layout", ["staggered", "dense", "noisy"])
def test_a_shaken_object_that_sticks_neither_slides_nor_is_lost(layout):
    assert events_of(Gel(**LAYOUTS[layout]).film(HOLD + SHAKE)) == (None, None)


@pytest.mark.parametrize(
    ("poses", "expected"),
    [
        pytest.param([BARE] * 40, (None, None), id="untouched"),
        pytest.param([Pose(2.0)] * 4 + HOLD + [BARE], (24, 24), id="stale start"),
        pytest.param([BARE] * 3 + [Pose(2.0)] * 8 + HOLD, (None, None), id="probing squeeze"),
        pytest.param([BARE] * 14 + [GRIPPED, BARE], (None, None), id="knock"),
        pytest.param([BARE] * 14 + [GRIPPED] + [BARE] * 33, (47, 47), id="pick fails"),
        pytest.param([GRIPPED] + [BARE] * 34, (34, 34), id="lost as the video starts"),
        pytest.param([GRIPPED] * 4 + [BARE] * 25 + HOLD, (None, None), id="late grasp"),
        pytest.param([Pose(bend=0.35)] * 14 + [BARE] * 2, (15, 15), id="starts soft, is lost"),
        pytest.param(
            [Pose(bend=bend) for bend in [0.35] * 14 + [0.2, 0.0] + [-0.3] * 40],
            (None, None),
            id="starts soft, its load reverses",
        ),
        pytest.param([BARE] * 14 + [GRIPPED] * 4 + [BARE], (18, 18), id="lost on lifting"),
        pytest.param([LIFTED] * 14 + [BARE], (14, 14), id="starts held, is lost"),
        pytest.param([LIFTED] * 14 + SHAKE + [LIFTED] * 3, (None, None), id="starts held, stays"),
        pytest.param([*FLAT, BARE], (18, 18), id="no imprint"),
        pytest.param(HOLD + [Pose(0.35)] * 4, (None, None), id="grip eases"),
        pytest.param([*HOLD, replace(LIFTED, turn_rad=1.2)], (20, None), id="turns"),
        pytest.param(HOLD + SLIDE, (20, None), id="shifts"),
        pytest.param(HOLD + [LIFTED] * 20 + [GRIPPED] * 4 + [BARE], (None, None), id="put down"),
        pytest.param(HOLD + [LIFTED] * 24 + [BARE], (44, 44), id="falls at once"),
    ],
)
def test_stories(poses, expected):
    assert events_of(Gel().film(poses)) == expected


def test_creep_adds_up_to_a_slip():
    creep = [replace(LIFTED, slid=0.02 * step) for step in range(1, 11)]
    slip_frame, lost_frame = events_of(Gel().film(HOLD + creep))
    assert len(HOLD) + 3 <= slip_frame < len(HOLD) + 10
    assert lost_frame is None


def test_after_rest_a_short_grasp_can_be_lost_until_the_next_touch_or_rest():
    gel = Gel()
    tracker = rested(gel)
    poses = [GRIPPED] * 3 + [BARE] * 2 + [GRIPPED] * 3 + [BARE]
    lost = [tracker.update(rgb).lost for rgb in gel.film(poses)]
    assert lost == [pose is BARE for pose in poses]
    tracker.rest()
    assert not tracker.update(gel.draw(BARE)).lost


def worn():
    gel = Gel()
    gel.light = gel.light * cv2.resize(gel.random.normal(1, 0.035, (15, 20, 3)), (160, 120))
    return gel


def test_a_faint_grasp_is_lost_from_a_worn_gel():
    assert events_of(worn().film([BARE] * 4 + [Pose(0.45, (0, 0.04))] * 14 + [BARE]))[1] == 18


def test_a_grasp_that_is_held_from_the_start_and_shaken_is_not_lost():
    # Such a grasp looks like a worn gel at rest.
    shaken = [Pose(bend=bend) for bend in (0.1, 0.4, 0.5, 0.4) * 6]
    assert events_of(worn().film([BARE] * 14 + shaken + [BARE] * 40))[1] is None


def test_rest_accepts_a_scarred_gel_as_untouched():
    gel, tracker = Gel(), GelTracker()
    tracker.update(gel.draw(BARE))
    assert tracker.update(gel.draw(GRIPPED)).contact
    tracker.rest()
    assert not any(tracker.update(rgb).contact for rgb in gel.film([GRIPPED] * 3))


def scattered_spots():
    image = np.full((240, 320, 3), 150, np.uint8)
    for x, y in np.random.default_rng(SEED).integers(0, (320, 240), (80, 2)).tolist():
        cv2.circle(image, (x, y), 3, (20, 20, 20), -1)
    return image


@pytest.mark.parametrize(
    ("rgb", "cause"),
    [
        (np.zeros((120, 160, 3), np.float32), "not uint8"),
        (np.zeros((120, 160), np.uint8), r"shape \(120, 160\)"),
        (np.zeros((0, 0, 3), np.uint8), "too small"),
        (np.zeros((120, 160, 3), np.uint8), "no dark markers"),
        (np.full((120, 160, 3), 255, np.uint8), "no dark markers"),
        (np.random.default_rng(SEED).integers(0, 256, (120, 160, 3), np.uint8), "markers"),
        (scattered_spots(), "not evenly spaced"),
        (Gel(size=(200, 120)).draw(BARE), "200 x 120; earlier ones were 160 x 120"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_image_is_refused_and_the_grasp_survives_it(rgb, cause):
    gel = Gel()
    tracker = rested(gel)
    for held in gel.film([GRIPPED] * 3):
        tracker.update(held)
    with pytest.raises(ValueError, match=cause):
        tracker.update(rgb)
    assert tracker.update(gel.draw(BARE)).lost


@pytest.fixture(scope="module")
def drop():
    return Gel().film(DROP)


@pytest.mark.parametrize("length", [10, 20, 21, 23, 24, 25])
def test_cutting_or_padding_a_video_changes_no_event(tmp_path, drop, length):
    expected = tuple(frame if frame < length else None for frame in (20, 23))
    for frames in (drop[:length], drop[:length] + [drop[length - 1]] * 15):
        events, warnings = watch(saved(tmp_path / "clip.avi", frames))
        assert (events.slip_frame, events.lost_frame) == expected
        assert (events.frames, warnings) == (len(frames), [])


def test_a_later_touch_is_reported_and_does_not_revise_the_loss(tmp_path, drop):
    events, _ = watch(saved(tmp_path / "clip.mp4", drop + drop[5:8]))
    assert (events.lost_frame, events.retouch_frame) == (23, 25)


def test_black_frames_are_skipped_but_keep_their_numbers(tmp_path, drop):
    black = [np.zeros_like(drop[0])]
    events, warnings = watch(
        saved(tmp_path / "a.mkv", black + drop[:15] + black + drop[15:], "FFV1")
    )
    assert (events.slip_frame, events.lost_frame, events.skipped_frames) == (22, 25, 2)
    assert "2 of 27 frames" in warnings[0]


def test_a_file_cut_short_is_read_as_far_as_it_goes(tmp_path, drop):
    path = saved(tmp_path / "clip.avi", drop + drop[-1:] * 40, "MJPG")
    os.truncate(path, path.stat().st_size * 2 // 3)
    events, warnings = watch(path)
    assert events.lost_frame == 23
    assert "cut short" in warnings[-1]


def test_bad_files_are_refused_by_name_and_cause(tmp_path, drop, monkeypatch):
    (tmp_path / "empty.avi").touch()
    (tmp_path / "notes.txt").write_text("not a video\n" * 500)
    os.mkfifo(tmp_path / "pipe.avi")
    saved(tmp_path / "wall.avi", [np.full((120, 160, 3), 128, np.uint8)] * 5)
    saved(tmp_path / "wide.avi", [np.zeros((32, 4112, 3), np.uint8)], "MJPG")
    saved(tmp_path / "long.avi", drop)
    monkeypatch.setattr(video, "MAX_FRAMES", 20)
    for name, cause in {
        "absent.avi": "No such file",
        "empty.avi": "is empty",
        "notes.txt": "not a video",
        "pipe.avi": "not a plain file",
        "wall.avi": "5 of 5 frames show no marker gel",
        "wide.avi": "4112 x 32",
        "long.avi": "over 20 frames",
    }.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            watch(tmp_path / name)


def test_the_command_answers_for_good_videos_beside_a_bad_one(tmp_path, drop):
    app = Commands("")
    app.command()(slip)
    lost = str(saved(tmp_path / "lost.avi", drop).rename(tmp_path / "prise %03d é.avi"))
    held = str(saved(tmp_path / "held.avi", drop[:18]))
    done = CliRunner().invoke(app, [lost, held, "--json"])
    videos = json.loads(done.stdout)["videos"]
    assert done.exit_code == 0
    assert [(each["file"], each["slip_frame"], each["lost_frame"]) for each in videos] == [
        (lost, 20, 23),
        (held, None, None),
    ]
    done = CliRunner().invoke(app, [str(tmp_path / "absent.avi"), lost])
    assert done.exit_code == 2
    assert "slides at frame 20, lost at frame 23" in done.stdout
    assert "absent.avi" in done.stderr
