import bz2
import gzip
import html
import json
import lzma
import os
import random
import tracemalloc
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harmony_assets.audits.contamination.corpus import list_corpus, read_text
from harmony_assets.audits.contamination.scan import Finder, letters, make_probes, scan_corpus, words
from harmony_assets.benchmarks.items import Item

CAFE = Item("a", 'Why does the "naïve" café owner in Zürich keep \\frac{1}{2} of her beans?', ("x", "y"), 0)
TEXT = CAFE.question.replace(" ", "\n")
OTHER = Item("b", "How many moons does the largest planet of our solar system have?", ("x", "y"), 0)


def found(items, text):
    return {items[at].id for at in Finder(make_probes(items)).search([text])}


def scanned(path, items=(CAFE, OTHER)):
    return scan_corpus(items, list_corpus([str(path)]))


def prose(draw, count):
    return ["".join(draw.choices("abcdefghij", k=draw.randint(4, 7))) for _ in range(count)]


def reference(question, corpus):
    """The rule for a question of its own wording, on lists of words."""
    grams = {tuple(question[at : at + 8]) for at in range(len(question) - 7)}
    ends = [(len("".join(corpus[:at])), tuple(corpus[at - 8 : at])) for at in range(8, len(corpus) + 1)]
    hits, reach = [(end, gram) for end, gram in ends if gram in grams], 2 * len("".join(question))
    most = max((len({gram for end, gram in hits if 0 <= last - end <= reach}) for last, _ in hits), default=0)
    return most >= 0.7 * len(grams) and most >= min(6, len(grams))


@pytest.mark.parametrize("seed", range(4))
def test_the_scan_equals_a_plain_search_wherever_the_corpus_is_cut(seed):
    draw = random.Random(seed)
    questions, corpus = [prose(draw, draw.randint(8, 50)) for _ in range(24)], []
    for question in questions:
        cut = draw.randrange(len(question))
        copy = draw.choice([question, question[:cut], [*question[:cut], *prose(draw, 1), *question[cut:]]])
        corpus += [*prose(draw, 5), *copy]
    items = [Item(str(at), " ".join(question), (), None) for at, question in enumerate(questions)]
    text, size = "\u00a0\n".join(corpus).upper(), draw.randint(1, 60)
    pieces = (text[at : at + size] for at in range(0, len(text), size))
    expected = {at for at, question in enumerate(questions) if reference(question, corpus)}
    assert 0 < len(expected) < len(items)
    assert set(Finder(make_probes(items)).search(pieces, block=1)) == expected


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text(), st.text("aAßİıéÅﬁΣςЖ한글학中ｶﾞ１½ \u00a0\u200b-'\U0001d400"))
def test_folding_ignores_case_form_and_cuts(wild, text):
    assert letters(wild + text) == letters(wild) + letters(text) == b"".join(words(wild + text))
    forms = [unicodedata.normalize(form, text) for form in ("NFC", "NFD", "NFKC")]
    assert {letters(variant) for variant in (text.upper(), text.lower(), *forms)} == {letters(text)}


@pytest.mark.parametrize(
    "change",
    [str.swapcase, " ".join, lambda text: text.replace(" ", ""), lambda text: text.replace("o", "o-\n")],
)
def test_spacing_inside_words_makes_no_difference(change):
    assert found([CAFE, OTHER], change(OTHER.question)) == {"b"}


def test_scripts_without_spaces_are_found():
    questions = [
        "下列哪一种气体在地球大气中的含量是最高的？",
        "ข้อใดคือดาวเคราะห์ที่ใหญ่ที่สุดในระบบสุริยะ",
        "下列哪一种金属在常温下是液体而且有毒？",
    ]
    items = [Item(str(at), question, (), None) for at, question in enumerate(questions)]
    assert found(items, f"前文{questions[0][:5]}\n{questions[0][5:]}后文{questions[1]}下列哪一种金属") == {
        "0",
        "1",
    }


def test_a_short_question_counts_only_beside_its_answer_or_choices():
    items = [
        Item("a", "Frogs eat", ("rocks", "small flying insects", "glass"), 1),
        Item("b", "2+2", ("4",), 0),
    ]
    assert not found(items, "Frogs eat a lot." + " Later on," * 50 + " small flying insects came. 2+2 4")
    assert found(items, "Q: FROGS EAT\nA: small flying insects") == {"a"}
    assert found(items, "frogs eat (a) glass (b) small flying insects (c) rocks") == {"a"}
    assert {probe.item for probe in make_probes(items)} == {0}


def test_a_shared_template_finds_no_item():
    template = "Read the two scenarios below with care, and say in which of them the main character " * 3
    draw = random.Random(0)
    items = [Item(str(at), template + " ".join(prose(draw, 7)), ("yes", "no"), 0) for at in range(5)]
    assert found(items, f"{template} yes no {items[2].question} yes no") == {"2"}


def test_a_stock_question_needs_its_own_choices():
    stock = "Which of the following statements is true?"
    items = [
        Item(name, stock, (f"{name} can fly", "All of the above"), 1) for name in ("bats", "owls", "cows")
    ]
    assert found(items, f"{stock} A. owls can fly B. All of the above") == {"owls"}


def test_a_stock_opening_and_scattered_phrases_find_no_item():
    item = Item("a", "Which of the following is the best example of a chemical change", ("x", "y"), 0)
    parts = item.question.split()
    assert not found([item], ("filler " * 40).join(" ".join(parts[at : at + 10]) for at in range(3)))


def test_a_passage_counts_only_with_its_question():
    passage = " ".join(prose(random.Random(0), 60))
    items = [Item(variant, variant, ("no", "yes"), 0, passage) for variant in ("is it red", "is it old")]
    assert found(items, f"{passage} Question: is it old?") == {"is it old"}


def test_a_blank_may_be_filled_and_copies_are_all_found():
    item = Item("a", "The vase fell on the floor because the _ was too narrow for it.", ("shelf", "vase"), 0)
    assert found([item], item.question.replace("_", "shelf")) == {"a"}
    assert found([OTHER, Item("c", OTHER.question, OTHER.choices, 0)], OTHER.question) == {"b", "c"}


WEB = Item("w", "Why isn't <b> the café's \"best\" R&amp;D tag if a<b and c>d, as is said?", ("x", "y"), 0)


@pytest.mark.parametrize(
    "page",
    [
        WEB.question,
        html.escape(WEB.question),
        html.unescape(WEB.question).replace("é", "&eacute;").replace(" ", "&nbsp;"),
        WEB.question.replace("best", '<a href="/best">best</a>').replace("said", "<br/>said"),
    ],
)
def test_a_web_pages_entities_and_tags_hide_no_item_wherever_it_is_cut(tmp_path, page):
    (tmp_path / "page.html").write_text(f"<p>{page}</p>", "utf-8")
    (tmp_path / "pages.jsonl").write_text(json.dumps({"text": page}).replace("&", "\\u0026"))
    for path in tmp_path.iterdir():
        assert scanned(path, (OTHER, WEB)).found.keys() == {1}
        assert len({letters("".join(read_text(path, print, piece))) for piece in (1, 3, 7, 999)}) == 1


CHAT = json.dumps({"messages": [{"role": "user", "content": TEXT}]}).encode()
FILES = {
    "plain.txt": TEXT.encode(),
    "bom.txt": TEXT.encode("utf-8-sig"),
    "wide.txt": TEXT.encode("utf-16"),
    "unmarked.txt": TEXT.encode("utf-16-be"),
    "western.txt": TEXT.encode("cp1252"),
    "chat.jsonl": CHAT,
    "no_suffix": CHAT,
    "wide.jsonl": CHAT.decode().encode("utf-16"),
    "broken.jsonl": b'{"text": "C:\\users \\q\n' + CHAT,
    "two.jsonl.gz": gzip.compress(CHAT[:60]) + gzip.compress(CHAT[60:]),
    "two.jsonl.zst": b"".join(pa.compress(part, "zstd", asbytes=True) for part in (CHAT[:60], CHAT[60:])),
    "chat.json.bz2": bz2.compress(CHAT),
    "plain.xz": lzma.compress(TEXT.encode()),
}


@pytest.mark.parametrize("name", FILES)
def test_every_way_of_saving_reads_the_same(tmp_path, name):
    (path := tmp_path / name).write_bytes(FILES[name])
    scan = scanned(path)
    assert (scan.found, scan.unreadable) == ({0: str(path)}, {})
    assert bool(scan.doubtful) == (name == "western.txt")


def test_json_escapes_are_decoded_wherever_a_piece_ends(tmp_path):
    text = 'a\\\\n\n"é"\\u0041\t\U0001d400\U00020000/z' * 3
    (path := tmp_path / "a.jsonl").write_text(json.dumps(text))
    for piece in range(1, 30):
        assert letters("".join(read_text(path, pytest.fail, piece))) == letters(text)


@pytest.mark.parametrize(
    "column",
    [[TEXT], [[{"role": "user", "content": TEXT}]], pa.array([TEXT]).dictionary_encode(), [TEXT.encode()]],
)
def test_parquet_text_is_read_at_any_depth(tmp_path, column):
    pq.write_table(pa.table({"id": [1], "body": column}), tmp_path / "a.parquet")
    assert list(scanned(tmp_path).found) == [0]


def test_each_file_that_cannot_be_read_is_named_and_the_rest_are_searched(tmp_path):
    long = " ".join(prose(random.Random(0), 2000)).encode()
    bad = {
        "cut.gz": gzip.compress(long)[:-99],
        "cut.zst": pa.compress(long, "zstd", asbytes=True)[:-99],
        "cut.parquet": b"PAR1 and no more",
        "tokens.bin": random.Random(0).randbytes(999),
    }
    for name, data in (bad | {"z.txt": TEXT.encode(), "empty.txt": b""}).items():
        (tmp_path / name).write_bytes(data)
    pq.write_table(pa.table({"ids": [[1, 2]]}), tmp_path / "ids.parquet")
    (tmp_path / "gone").symlink_to(tmp_path / "nowhere")
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    scan = scanned(tmp_path)
    assert set(scan.unreadable) == {str(tmp_path / name) for name in (*bad, "ids.parquet", "gone", "pipe")}
    assert list(scan.found) == [0]


@pytest.mark.parametrize("kind", ["line", "row group"])
def test_memory_does_not_grow_with_one_huge(tmp_path, kind):
    def peak(megabytes):
        path, draw = tmp_path / f"{megabytes}", random.Random(0)
        rows = [*(draw.randbytes(5000).hex() for _ in range(100 * megabytes)), TEXT]
        if kind == "line":
            path.write_text(json.dumps({"text": " ".join(rows)}))
        else:
            pq.write_table(pa.table({"text": rows}), path, use_dictionary=False, write_batch_size=16)
        before = pa.total_allocated_bytes()
        arrow = max(pa.total_allocated_bytes() - before for _ in read_text(path, pytest.fail))
        tracemalloc.start()
        assert list(scanned(path).found) == [0]
        python = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return python + arrow

    assert peak(3) > peak(12) - 2e6
