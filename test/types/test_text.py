import pytest

from hardware_profiles.documents import read_source
from twinloop_io.files import plain_text
from twinloop_types.errors import InputError

TEXTS = ["name: Zelle Süd\n", "t,q [°]\n1,2\n", "# 5 € \u2013 “left”\n", "t,q\n+1,-2\n", ""]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("text", TEXTS)
def test_text_reads_the_same_in_each_encoding(text, encoding):
    assert plain_text(text.replace("\n", "\r\n").encode(encoding)) == text


def test_short_utf8_is_not_taken_for_a_code_page():
    assert plain_text("x: \u22121 Δ\n".encode()) == "x: \u22121 Δ\n"


@pytest.mark.parametrize("encoding", ["cp932", "gbk", "cp1251"])
def test_a_comment_in_another_code_page_spoils_no_value(encoding):
    comment = "робот" if encoding == "cp1251" else "設定、ロボット"
    assert plain_text(f"# {comment}\na: 1\n".encode(encoding)).splitlines()[1:] == ["a: 1"]


def test_invisible_characters_go():
    assert plain_text("a:\u00a01\u200b\n\ufeffb: 2".encode()) == "a: 1\nb: 2"


@pytest.mark.parametrize("number", ["010", "-0640"])
def test_a_number_that_yaml_reads_in_another_base_is_refused(tmp_path, number):
    clear = "a: [007, 0, 0.10, 10, '010']\n"
    (path := tmp_path / "a.yaml").write_text(f"{clear}b: [{number}]")
    with pytest.raises(InputError, match=r"a\.yaml:2: .*base 8"):
        read_source(path)
