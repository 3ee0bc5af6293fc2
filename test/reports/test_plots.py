import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from twinloop_io.figures import BLACK


def test_a_sweeps_rates_are_drawn_where_they_are(command, tmp_path):
    rows = [
        f"{value},{seed},{int(seed < wins)}"
        for value, wins in (("$\\x$", 2), ("b", 5), ("c", 9))
        for seed in range(10)
    ]
    (table := tmp_path / "a.csv").write_text("\n".join(["value,seed,success", *rows]))
    assert command("stats", "sweep", table, "--plot", tmp_path / "a.png")[0] == 0
    dark = (
        np.asarray(Image.open(tmp_path / "a.png").convert("RGB")) == [*bytes.fromhex(BLACK[1:])]
    ).all(axis=2)
    dots, count = ndimage.label(ndimage.binary_opening(dark, np.ones((5, 5))))
    first, second, third = (x for _, x in ndimage.center_of_mass(dark, dots, range(1, count + 1)))
    assert (second - first) / (third - first) == pytest.approx(3 / 7, abs=0.01)


def test_comparisons_are_drawn_in_the_kind_of_file_that_is_named(command, tmp_path):
    (a := tmp_path / "a.csv").write_text("seed,success\n1,1\n2,1\n3,0")
    (rates := tmp_path / "r.csv").write_text("policy,real,sim\na,0.1,0.2\nb,0.5,0.4\nc,0.9,1")
    command("stats", "compare", a, a, "--plot", tmp_path / "a.svg")
    command("stats", "agreement", rates, "--plot", tmp_path / "a.pdf")
    assert "Exact sign test: p = 1" in (tmp_path / "a.svg").read_text()
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    assert ".png or .svg or .pdf" in command("stats", "compare", a, a, "--plot", a)[1]["error"]
