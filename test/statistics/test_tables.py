import pytest
from hypothesis import given
from hypothesis import strategies as st

from twinloop_io import tables
from twinloop_io.tables import read_table
from twinloop_types.errors import InputError


def read(folder, content, required=("seed", "success"), optional=("note",)):
    (folder / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(folder / "t.csv", required, optional)


def cell(folder, text, separator=";"):
    return read(folder, f'x{separator}y\n"{text}"{separator}1\n', ["x"])[0]


@pytest.mark.parametrize(
    "content",
    [
        "seed,success,note\n1000,1,é\n7,0,\n",
        "\ufeffsep=;\r\nSeed;SUCCESS;Note\r\n1000,0;WAHR;é\r\n7;FALSCH;\r\n;;\r\n",
        "seed\tsuccess\tnote\r\n1.00E+03\tTRUE\té\r\n7.0\tFALSE".encode("utf-16"),
        "Trials, by seed\r\r note | seed |success\ré|'1000| yes\r|7|no\r".encode("cp1252"),
        ',seed,success,note,more\n,"1,000",pass,é,"two\nlines"\n\n,seed,success,note\n,7,fail\n',
        '# by hand\n"seed", "success", "note"\n="1000",1.0,é\n# later, after lunch\n7,0.0\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    first, second = rows = read(tmp_path, content)
    assert [(row.integer("seed"), row.flag("success")) for row in rows] == [(1000, 1), (7, 0)]
    assert (first.text("note"), second.has("note")) == ("é", False)


def test_a_row_knows_the_line_that_it_starts_on(tmp_path):
    rows = read(tmp_path, 'Title\nseed,success,note\n1,1,"a\nb"\n\n2,1\n')
    assert [row.place for row in rows] == [f"{tmp_path}/t.csv:{line}" for line in (3, 6)]


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("integer", "1.234.567", 1234567),
        ("integer", "12\u00a0345", 12345),
        ("integer", "1.234567E+06", 1234567),
        ("integer", "9007199254740993", 2**53 + 1),
        ("number", "1.234,5", 1234.5),
        ("number", "1,234.5", 1234.5),
        ("number", "\u22120,125", -0.125),
        ("fraction", "90,7 %", 0.907),
        ("fraction", "1,000", 1),
        ("fraction", "\uff10\uff0e\uff15", 0.5),
        ("text", "'=1+1", "=1+1"),
        ("text", "'twas", "'twas"),
    ],
)
def test_spellings(tmp_path, kind, text, value):
    assert getattr(cell(tmp_path, text), kind)("x") == value


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("integer", "1.23E+05", "digits may be lost"),
        ("integer", "1E+11", "digits may be lost"),
        ("integer", "1,000", "1 or 1000"),
        ("integer", "1.5", "whole number"),
        ("integer", "9" * 5000, "whole number"),
        ("number", "1,234", "1.234 or 1234"),
        ("number", "nan", "Give a number"),
        ("number", "1e999", "Give a number"),
        ("fraction", "85", "percentage"),
        ("flag", "2", "1 or 0"),
        ("flag", "#N/A", "1 or 0"),
        ("text", "#REF!", "spreadsheet's error"),
        ("text", "", "Fill it in"),
    ],
)
def test_a_doubtful_cell_is_refused_with_its_place(tmp_path, kind, text, cause):
    with pytest.raises(InputError, match=f"t.csv:2: x is .*{cause}"):
        getattr(cell(tmp_path, text), kind)("x")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", ":1: no column seed"),
        ("Title\nseed,result\n", ":2: no column success"),
        ("seed,success,Success\n", "a second column success"),
        ("seed,success\n1,000,1\n", ":2: 3 values under 2"),
        ('seed,success,note\n1,1,"open\n2,0,\n', ":2: .*never closed"),
        (b"PK\x03\x04\0\0", "workbook"),
        ("seed,success\n" + "1,1\n" * 11, ":12: over 10 rows"),
        ("x" * 2000, "larger than"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(tables, "MAX_ROWS", 10)
    monkeypatch.setattr(tables, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)


@given(
    value=st.integers(-(10**14), 10**14), form=st.sampled_from(["d", ",d", ".1f", ",.2f", ".14E"])
)
def test_a_whole_number_survives_its_formats(tmp_path_factory, value, form):
    assert cell(tmp_path_factory.getbasetemp(), format(value, form), ",").integer("x") == value
