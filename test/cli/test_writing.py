"""No command destroys a file of the user's unasked, and each can be run again."""

import cv2
import numpy as np
import pytest

from twinloop_io.writing import Output
from twinloop_types.errors import InputError

MINE = b"a week of measurements"


def written(path, content=b"first"):
    Output(path, force=False).write(content)
    return path


def test_its_own_output_is_replaced_until_someone_edits_it(tmp_path):
    page = written(written(tmp_path / "new/page.html"), b"second")
    assert page.read_bytes() == b"second"
    page.write_bytes(b"edited")
    with pytest.raises(InputError, match="--force"):
        Output(page, force=False)
    Output(page, force=True).write(b"third")
    assert page.read_bytes() == b"third"


def test_a_copy_of_an_output_is_the_users(tmp_path):
    (kept := tmp_path / "kept.html").write_bytes(written(tmp_path / "page.html").read_bytes())
    with pytest.raises(InputError, match="--force"):
        Output(kept, force=False)


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_an_input_is_never_replaced_under_any_name(tmp_path, link):
    source = written(tmp_path / "a.csv")
    getattr(other := tmp_path / "b.csv", link)(source)
    with pytest.raises(InputError, match="an input"):
        Output(other, force=True, inputs=[None, "ur5e_2f85", source])


def test_a_folder_is_never_replaced_and_an_empty_file_may_be(tmp_path):
    with pytest.raises(InputError, match="not a file"):
        Output(tmp_path, force=True)
    (empty := tmp_path / "from-mktemp").touch()
    assert written(empty).read_bytes() == b"first"


def test_with_damaged_receipts_it_still_writes_and_then_asks(tmp_path, state_folder):
    state_folder.mkdir()
    (state_folder / "written.sqlite").write_bytes(MINE * 100)
    page = written(tmp_path / "page.html")
    with pytest.raises(InputError, match="--force"):
        Output(page, force=False)


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out").mkdir()
    (tmp_path / "runs.csv").write_text("value,seed,success\n1,0,1\n2,0,0\n")
    (tmp_path / "a.csv").write_text("seed,success\n0,1\n1,0\n")
    (tmp_path / "rates.csv").write_text("policy,real,sim\na,0.1,0.2\nb,0.5,0.6\nc,0.9,0.8\n")
    cv2.imwrite("mask.png", cv2.line(np.zeros((60, 60), np.uint8), (5, 5), (55, 55), 255, 4))
    return tmp_path


@pytest.mark.parametrize(
    ("line", "target"),
    [
        ("predict model.yaml a.csv --out out", "out/a.csv"),
        ("perceive trace mask.png --out out", "out/mask.png"),
        ("perceive box --depth d --camera-info c --size 0.05 --overlay o.png", "o.png"),
        ("perceive marker --color c --camera-info c --marker 7,0.05 --overlay o.png", "o.png"),
        ("perceive rope --color c --depth d --camera-info c --mask m --diameter 0.006 "
         "--overlay o.png", "o.png"),
        ("perceive bag b --profile ur5e_2f85 --overlay out", "out/00007.png"),
        ("stats compare a.csv a.csv --plot o.svg", "o.svg"),
        ("stats agreement rates.csv --plot o.svg", "o.svg"),
        ("stats sweep runs.csv --plot o.svg", "o.svg"),
        ("sweep thread_rope --factor no_such --values 1,2 --plot o.svg", "o.svg"),
        pytest.param("demos multiply b --count 1 --out many.npz --plot o.svg", "o.svg",
                     marks=pytest.mark.task("thread_rope")),
        ("calibrate contact a.csv --box-edge 0.1 --mass 0.4 --inertia 0.0008 --out c.yaml",
         "c.yaml.fit.png"),
        ("demo --out out", "out/trial.png"),
    ],
)  # fmt: skip
def test_a_file_of_the_users_stops_the_command(command, inputs, line, target):
    (inputs / target).write_bytes(MINE)
    status, answer = command(*line.split())
    assert (inputs / target).read_bytes() == MINE
    assert status == 2
    assert f"{target}: it exists" in answer["error"]


def test_a_command_runs_again_and_force_replaces_a_file_of_the_users(command, inputs):
    words, labels = ("perceive", "trace", "mask.png", "--out", "out"), inputs / "out/mask.png"
    assert command(*words)[0] == command(*words)[0] == 0
    labels.write_bytes(MINE)
    assert command(*words, "--force")[0] == 0
    assert cv2.imread(str(labels)).max() == 1
