import csv
import datetime
import gzip
import io
import json
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harmony_assets.benchmarks.items import Item
from harmony_assets.errors import HarmonyError
from harmony_assets.tabular.table import MAX_BYTES, MAX_CHARACTERS

ITEMS = (Item("0", "Café, or not?", ("None", "007"), 1), Item("1", "Why’s that?", ("NA", "1.50"), 0))
ROWS = [{"question": one.question, "choices": list(one.choices), "answer": one.answer} for one in ITEMS]
CSV = 'question,A,B,answer\n"Café, or not?",None,007,B\nWhy’s that?,NA,1.50,A\n'
SEMICOLONS = "Question ;Option A;OPTION_B;Answer\nCafé, or not?;None;007;b\n;;;\nWhy’s that?;NA;1.50; a.\n"
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS)
quick = settings(
    derandomize=True,
    max_examples=60,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def workbook(*sheets, change=None):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    if change:
        change(sheet)
    book.save(saved)
    return saved.getvalue()


def parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), saved := io.BytesIO())
    return saved.getvalue()


GRID = list(csv.reader(io.StringIO(CSV)))
SAVED = {
    **{name: CSV.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")},
    "old Mac": CSV.replace("\n", "\r"),
    "semicolons": SEMICOLONS,
    "padded quotes": CSV.replace('",', '"  , '),
    "padded quotes and tabs": SEMICOLONS.replace(";", "\t").replace("Café, or not?", '"Café, or not?" '),
    "tabs": SEMICOLONS.replace(";", "\t"),
    "sep line": "sep=;\r\n" + SEMICOLONS,
    "title": "My quiz,,,\nExported,today,,\n\n" + CSV,
    "trailing separator": CSV.replace("\n", ",\n"),
    "no header": CSV.partition("\n")[2],
    "title and no header": "My quiz\nExported today\n\n" + CSV.partition("\n")[2],
    "fence": f"```csv\n{CSV}```\n",
    "gzip": gzip.compress(CSV.encode()),
    "jsonl": "// a comment\n" + JSONL.replace('"1.50"', "1.50").replace("\n", ",\r\n\r\n"),
    "array": json.dumps(ROWS, indent=2),
    "wrapped": json.dumps({"version": 1, "data": ROWS}),
    "keyed": json.dumps(dict(enumerate(ROWS))),
    "by column": json.dumps({key: {at: row[key] for at, row in enumerate(ROWS)} for key in ROWS[0]}),
    "parquet": parquet(ROWS),
    "xlsx": workbook([["Read me"]], [["Title"], [], *([None, *row] for row in GRID)]),
}


@pytest.mark.parametrize("way", SAVED)
def test_however_it_was_saved_a_file_gives_the_same_items(read, way):
    assert read(SAVED[way], "quiz.data").items == ITEMS


texts = st.text(st.characters(codec="utf-8", exclude_characters="\r\0\ufeff\x1a"), max_size=20).map(
    "x{}x".format
)


@quick
@given(
    texts,
    st.lists(texts, min_size=2, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-16"]),
)
def test_any_text_reads_back_from_csv_and_jsonl(read, question, choices, separator, encoding):
    rows = [["question", *"ABCD"[: len(choices)], "answer"], [question, *choices, "B"]]
    csv.writer(table := io.StringIO(), delimiter=separator).writerows(rows)
    line = json.dumps({"question": question, "choices": choices, "answer": 1}, ensure_ascii=False)
    for content in (table.getvalue(), line):
        assert read(content.encode(encoding)).items == (Item("0", question, tuple(choices), 1),)


@settings(quick, max_examples=300)
@given(st.sampled_from(sorted(SAVED)), st.integers(0, 5000), st.integers(0, 30), st.binary(max_size=3))
def test_a_damaged_file_is_read_or_refused_without_a_traceback(read, way, at, cut, junk):
    data = SAVED[way] if isinstance(SAVED[way], bytes) else SAVED[way].encode()
    try:
        items = read(data[: at % len(data)] + junk + data[at % len(data) + cut :]).items
    except HarmonyError as error:
        named = "quiz.csv" in str(error)
    else:
        named = all(item.accepted or item.choices[item.answer] is not None for item in items)
    assert named


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Какой город столица России?", "cp1251"), ("中国的首都是哪里", "gbk"), ("Příliš žluťoučký?", "cp1250")],
)
def test_another_code_page_is_not_guessed(read, text, encoding):
    data = f"question,A,B,answer\n{text},w,x,B\n".encode(encoding)
    with pytest.raises(HarmonyError, match=r"(?s)line 2: .*--encoding"):
        read(data)
    assert read(data, encoding=encoding).items[0].question == text


@pytest.mark.parametrize(
    ("text", "encoding", "shown"),
    [
        ("Który był?", "cp1250", 'Który", "by³'),
        ("Café?", "mac_roman", "CafŽ"),
        ("Какой город?", "cp1251", 'Êàêîé", "ãîðîä'),
    ],
)
def test_a_code_page_that_passes_for_western_is_told_of_with_an_example(read, text, encoding, shown):
    data = f"question,A,B,answer\n{text},w,x,B\n".encode(encoding)
    assert (
        f'Read as Windows-1252, which gives "{shown}". If that is wrong, use --encoding.' in read(data).notes
    )
    assert read(data, encoding=encoding).items[0].question == text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("question,A,B,answer\n", "has no items"),
        (CSV + "One, two?,w,x,A\n", "line 4: it has more cells"),
        (CSV + '"Open?,w,x,A\nNext?,w,x,B\n', "line 4: a quoted cell is not closed"),
        (CSV + '"Padded" on?,w,x,A\n', "line 4: a quoted cell is not closed"),
        (JSONL + JSONL[:30] + "\n" + JSONL, "line 3: this is not valid JSON"),
        (json.dumps(ROWS)[:-1], "cut short"),
        (gzip.compress(CSV.encode())[:-9], "cut short"),
        (parquet(ROWS)[:-20], "cut short"),
        (json.dumps({"train": ROWS, "test": ROWS}), "train, test.\nChoose one with --sheet"),
        (workbook(GRID, GRID), "Choose one with --sheet"),
        (
            workbook(
                [GRID[0], ["Q?", "w", datetime.date(2024, 1, 2), "A"]],
                change=lambda sheet: setattr(sheet["C2"], "number_format", "d-mmm"),
            ),
            "row 2: C2 is stored as a date",
        ),
        (workbook([GRID[0], ["Q?", "w", "#N/A", "A"]]), "row 2: C2 holds the error"),
        (workbook([GRID[0], ["Q?", "w", "=1+1", "A"]]), "row 2: C2 is a formula"),
        ('{"question": ' + "[" * 100_000, "nested over 50 deep"),
        (JSONL + '{"question": ' + "[" * 60 + "]" * 60 + "}", "line 3: it is nested over 50 deep"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 45 else "",
)
def test_a_broken_file_is_refused_with_its_place(read, content, message):
    with pytest.raises(HarmonyError, match=f"(?s)quiz.csv.*{message}"):
        read(content)


def test_a_sheet_is_read_as_it_is_shown(read):
    def dress(sheet):
        sheet.merge_cells("A2:A3")
        for cell, code in {"C2": "0%", "D2": "000", "C3": '"$"#,##0.00'}.items():
            sheet[cell].number_format = code

    rows = [["passage", *GRID[0]], ["T", "Q?", 0.5, 7, "A"], [None, "R?", 1234.5, 0.1 + 0.2, "B"]]
    items = read(workbook(GRID, rows, change=dress), sheet="sheet2").items
    assert [(item.passage, item.choices) for item in items] == [
        ("T", ("50%", "007")),
        ("T", ("$1,234.50", "0.3")),
    ]


def test_what_unpacks_past_the_limits_is_refused(read):
    with pytest.raises(HarmonyError, match="bytes once unpacked"):
        read(gzip.compress(bytes(2**24)) * (MAX_BYTES // 2**24 + 1))
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        archive.writestr("xl/sharedStrings.xml", "x")
        archive.filelist[0].file_size = MAX_BYTES + 1
    with pytest.raises(HarmonyError, match="bytes once unpacked"):
        read(saved.getvalue())
    with pytest.raises(HarmonyError, match="line 4: a cell has over"):
        read(CSV + "x" * (MAX_CHARACTERS + 1) + ",w,x,A")
