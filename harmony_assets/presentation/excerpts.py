"""Items' texts, shortened for a list so that what tells them apart stays."""

import re
from collections.abc import Sequence
from os.path import commonprefix

_OPENING = 30  # characters of a preamble that stay, so that a reader knows it again
_SHORTEST_PREAMBLE = 60
_SHARED_BY = 5  # texts; two or three may well share more than the preamble


def preamble_lengths(texts: Sequence[str]) -> list[int]:
    """For each text, the length of a long opening that it shares with others; 0 if it has none.

    A preamble ends with a sentence or a line where it can, and else with a word.
    """
    distinct = sorted(set(texts))
    shared = dict.fromkeys(distinct, 0)
    for size in (_SHARED_BY, 2):  # pairs count only where no more share one
        settled = {text for text, length in shared.items() if length}
        for start in range(len(distinct) - size + 1):
            run = distinct[start : start + size]
            if length := _to_a_break(commonprefix(run)):  # noqa: RUF071  (texts, not paths)
                shared |= {text: max(shared[text], length) for text in run if text not in settled}
    return [shared[text] for text in texts]


def _to_a_break(opening: str) -> int:
    if len(opening) < _SHORTEST_PREAMBLE:
        return 0
    for ending in (r"[.?!:]\s+|[。？！：\n]", r"\s+", r"(?s).(?=.)"):
        ends = [found.end() for found in re.finditer(ending, opening)]
        if ends and ends[-1] >= _SHORTEST_PREAMBLE:
            return ends[-1]
    return 0


def excerpts(texts: Sequence[str], width: int = 400) -> list[str]:
    """Each text on one line, without most of its preamble. If it is still too long, it loses its middle.

    >>> preamble = "For each of these two scenarios, is the main character in the wrong? "
    >>> excerpts([preamble + "I hid the key.", preamble + "I fed the cat."])
    ['For each of these two… I hid the key.', 'For each of these two… I fed the cat.']
    """
    lines = (
        " ".join((f"{text[:_OPENING].rsplit(' ', 1)[0]}… {text[preamble:]}" if preamble else text).split())
        for text, preamble in zip(texts, preamble_lengths(texts), strict=True)
    )
    return [
        line if len(line) <= width else f"{line[: width // 2]}…{line[1 - width // 2 :]}" for line in lines
    ]
