import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harmony_assets.errors import HarmonyError
from harmony_assets.tabular.decoding import binary_format, decode, decode_or_warn, stream_encoding
from harmony_assets.tabular.formats import read_table

WESTERN = [
    "Mikä on Suomen pääkaupunki?,Helsinki,Hämeenlinna,A\nKuinka monta päivää on viikossa?,viisi,seitsemän,B",
    "Où a été signé le traité ?,À Genève,À Orléans,A\nQuel âge a l’élève ?,Huit ans,« Très âgé »,A",
    "Qual é a função do coração?,Respiração,Circulação,B\nOnde fica São Paulo?,Brasil,Japão,A",
    "Wie groß ist die Fläche?,5 m²,Größer als 6 m²,A\nWas kostet es?,5 €,£6,A",
]
OTHERS = ["中国的首都是哪里？,北京,上海,A", "Какой город?,Москва,Тверь,A", "Which 😀?,∑,√2,B"]
HEADER = "question,A,B,answer\n"


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc"], exclude_characters="\ufeff")))
def test_valid_utf8_is_never_taken_for_another_encoding(text):
    assert decode(text.encode(), "quiz.csv") == (text, ())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "utf-16-le", "utf-16-be"])
def test_unicode_is_read_with_or_without_a_byte_order_mark(encoding):
    for rows in WESTERN + OTHERS:
        assert decode((HEADER + rows).encode(encoding), "quiz.csv") == (HEADER + rows, ())


@pytest.mark.parametrize("rows", WESTERN)
@pytest.mark.parametrize("repeats", [1, 100])
def test_western_text_is_read_as_cp1252_and_says_so(rows, repeats):
    text = HEADER + f"{rows}\n" * repeats
    content, (note,) = decode(text.encode("cp1252"), "quiz.csv")
    assert content == text
    assert "Windows-1252" in note


def test_a_guess_is_logged_once_where_no_note_can_be_shown(caplog):
    for _ in range(2):
        assert decode_or_warn("Un café".encode("cp1252"), "answers.txt") == "Un café"
    assert [message.partition(".txt")[0] for message in caplog.messages] == ["answers"]


def test_a_guess_is_logged_without_the_text_even_where_there_is_a_note(caplog):
    """A private benchmark's notes are withheld, and the Python functions show none."""
    decode("Który był pierwszy?".encode("cp1250"), "private.csv")
    assert caplog.messages == ["private.csv was read as Windows-1252. If that is wrong, save it as UTF-8."]


def test_utf8_with_a_stray_byte_is_refused_with_its_line():
    with pytest.raises(HarmonyError, match="line 3: this is not UTF-8"):
        decode(f"{HEADER}Café?,w,x,A\n".encode() + "Thé?,w,x,A\n".encode("cp1252"), "quiz.csv")


def test_a_stream_of_utf8_may_be_cut_anywhere():
    data = "\n".join(WESTERN + OTHERS * 9).encode()
    assert {stream_encoding(data[:end]) for end in range(100, len(data))} == {"utf_8"}


def test_a_format_is_told_by_the_first_bytes():
    assert binary_format(gzip.compress(b"text")) == "gzip"
    assert binary_format(b"PK,question,PAR1") is None


def test_tabs_without_quoting_keep_their_quotation_marks(tmp_path):
    (path := tmp_path / "quiz.tsv").write_text('question\tanswer\n"Go" means?\tleave\n"Stop\thalt\n')
    table = read_table(path, lambda names: "question" in names)
    assert [row.cells["question"] for row in table.rows] == ['"Go" means?', '"Stop']
