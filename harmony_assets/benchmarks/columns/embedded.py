"""Find choices that are written at the end of a question's own text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from string import ascii_uppercase

from harmony_assets.benchmarks.columns.cells import Choices, enumerated

Split = tuple[str, Choices]  # a question, and the choices that were taken off it

_HEADING = r"(?:Options|Choices):[ \t]*"
_MARK = re.compile(r"(?<![A-Za-z0-9_^{\\$'’(（])([(（]?)([A-Ja-jＡ-Ｊ])( ?[.．)）:：、])")
_CUE = re.compile(r"\n(?:Answer|答案)[:：]\Z")
_LETTERS = re.compile(r"\W*+(?:[a-j]\W*+|(?:[A-J]\W*+)++)")
_NEARLY_ALL = 0.75


def split_questions(questions: Sequence[str], answers: Sequence[object]) -> list[Split | None]:
    """Take each question's choices off it. None for a question that does not clearly end with any.

    Choices on a line each always count. Where the answers are letters, so do choices that run on within a
    line, if they are as many as the others'.
    """
    strict = [_on_lines(question) for question in questions]
    if sum(bool(_LETTERS.fullmatch(_narrow(str(answer)))) for answer in answers) <= len(answers) / 2:
        return strict
    loose = [_run_on(question) for question in questions]
    sizes = Counter(len(split[1].texts) for split in loose if split)
    usual = next((size for size, count in sizes.items() if count >= _NEARLY_ALL * sizes.total()), None)

    def chosen(by_lines: Split | None, run_on: Split | None) -> Split | None:
        size = len(run_on[1].texts) if run_on else 0
        if by_lines:  # its last line may hold two choices
            return run_on if size == usual and size > len(by_lines[1].texts) else by_lines
        return run_on if usual in (None, size) else None

    return list(map(chosen, strict, loose))


def _on_lines(question: str) -> Split | None:
    starts = list(re.finditer(rf"\n(?:{_HEADING}\n)?(?=\(?A[.)] )", question))
    choices = enumerated(question[starts[-1].end() :]) if starts else None
    if not choices or any("\n" in choice for choice in choices.texts):
        return None
    return question[: starts[-1].start()].strip(), choices


def _run_on(question: str) -> Split | None:
    """Split at the longest run of marks A, B, C… that are punctuated alike and that no other such follows."""
    question = _CUE.sub("", question)
    by_style: dict[tuple[str, bool], list[re.Match[str]]] = {}
    for mark in _MARK.finditer(question):
        by_style.setdefault((_narrow(mark[1] + mark[3]).strip(), mark[2].islower()), []).append(mark)
    runs = []
    for marks in by_style.values():
        letters = _narrow("".join(mark[2] for mark in marks)).upper()
        if (start := letters.rfind("A")) >= 0 and ascii_uppercase.startswith(letters[start:]):
            runs.append(marks[start:])
    if len(run := max(runs, key=lambda run: (len(run), run[0].start()), default=[])) < 2:
        return None
    ends = [*(mark.start() for mark in run[1:]), None]
    texts = tuple(question[mark.end() : end].strip() for mark, end in zip(run, ends, strict=True))
    stem = re.sub(rf"{_HEADING}$", "", question[: run[0].start()].strip()).strip()
    # A further line after the last choice is an instruction, unless the other choices are wrapped too.
    trailed = "\n" in texts[-1] and not any("\n" in text for text in texts[:-1])
    if trailed or not (stem and all(texts)):
        return None
    if all(text[-1] in ",，;；" for text in texts[:-1]):
        texts = (*(text[:-1].strip() for text in texts[:-1]), texts[-1])
    return stem, Choices(texts, tuple(ascii_uppercase[: len(texts)]))


def _narrow(text: str) -> str:
    """Text with full-width letters and punctuation as ASCII has them."""
    return unicodedata.normalize("NFKC", text)
