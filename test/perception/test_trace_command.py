import json

import numpy as np
import pytest
from PIL import Image, ImageFilter
from typer.testing import CliRunner

from twinloop_cli.answers import Commands
from twinloop_cli.commands.perceive.trace import trace
from twinloop_types.errors import InputError

from drawn_ropes import draw, through_middle

TRUTH = draw([through_middle(10, 140), through_middle(80, 100)], 8)
ON = (TRUTH > 0).astype(np.uint8)
FULL = np.full_like(ON, 255)


def run(*arguments):
    app = Commands("")
    app.command()(trace)
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


def palette(colours):
    image = Image.fromarray(ON)
    image.putpalette(colours)
    return image


def saved(path, image=ON * 255):
    path.parent.mkdir(exist_ok=True)
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path)
    return path


def test_a_mask_reads_the_same_however_it_was_saved(tmp_path):
    forms = {
        "plain.png": ON * 255,
        "zero and one.png": ON,
        "labels.PNG": TRUTH,
        "one-bit.png": ON > 0,
        "deep.png": ON.astype(np.uint16) * 65535,
        "deep-one.png": ON.astype(np.uint16),
        "palette.png": palette([0, 0, 0, 128, 0, 0]),
        "purple.png": palette([68, 1, 84, 253, 231, 37]),
        "blue.png": np.dstack([0 * ON, 0 * ON, ON * 255]),
        "opaque.png": np.dstack([ON * 255] * 3 + [FULL]),
        "white-on-clear.png": np.dstack([FULL] * 3 + [ON * 255]),
        "black-on-clear.png": np.dstack([0 * ON] * 3 + [ON * 255]),
        "grey-alpha.png": np.dstack([ON * 255, FULL]),
        "float.tiff": ON.astype(np.float32),
    }
    document = run(
        *(saved(tmp_path / n, form) for n, form in forms.items()), "--out", tmp_path / "o"
    )
    assert [(mask["file"], mask["ropes"]) for mask in document["masks"]] == [
        (str(tmp_path / name), 2) for name in forms
    ]
    plain = np.array(Image.open(tmp_path / "o/plain.png"))
    assert (plain == TRUTH)[ON > 0].mean() > 0.97
    assert np.array_equal(plain > 0, ON > 0)
    for name in forms:
        with Image.open(tmp_path / "o" / name) as labels:
            assert labels.mode == "L"
            assert np.array_equal(labels, plain), name


def test_soft_edges_a_jpeg_and_an_empty_mask(tmp_path):
    soft = saved(
        tmp_path / "soft.png", Image.fromarray(ON * 255).filter(ImageFilter.GaussianBlur(1))
    )
    masks = soft, saved(tmp_path / "lossy.jpg"), saved(tmp_path / "empty.png", 0 * ON)
    document = run(*masks, "--out", tmp_path / "o")
    assert [mask["ropes"] for mask in document["masks"]] == [2, 2, 0]
    assert np.array_equal(np.array(Image.open(tmp_path / "o/lossy.png")) > 0, ON > 0)


@pytest.mark.parametrize("out", ["in", "link", "in/../in"])
def test_an_input_is_never_overwritten(tmp_path, out):
    mask = saved(tmp_path / "in/a.png")
    (tmp_path / "link").symlink_to(tmp_path / "in")
    before = mask.read_bytes()
    with pytest.raises(InputError, match="overwrite"):
        run(mask, "--out", tmp_path / out)
    assert mask.read_bytes() == before


def test_an_input_is_not_overwritten_by_way_of_a_folder_that_does_not_exist_yet(tmp_path):
    with pytest.raises(InputError, match="overwrite"):
        run(saved(tmp_path / "a.png"), "--out", tmp_path / "new/..")


def test_two_masks_of_one_name_are_refused(tmp_path):
    with pytest.raises(InputError, match="both"):
        run(saved(tmp_path / "a/m.png"), saved(tmp_path / "b/M.png"), "--out", tmp_path / "o")


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (255 - ON * 255, "invert"),
        (np.tile(np.arange(256, dtype=np.uint8), (50, 1)), "photograph"),
        (np.random.default_rng(1000).random((480, 640)) < 0.5, "noise"),
        (None, ""),
    ],
)
def test_a_refused_mask_is_named_and_nothing_is_written(tmp_path, image, cause):
    bad = tmp_path / "bad.png"
    if image is not None:
        saved(bad, image)
    with pytest.raises(InputError, match=rf"bad\.png: .*{cause}"):
        run(saved(tmp_path / "good.png"), bad, "--out", tmp_path / "o")
    assert not (tmp_path / "o").exists()
