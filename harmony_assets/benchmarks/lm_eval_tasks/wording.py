"""Tell an item's own words from those that its task puts around every item."""

import re
from collections.abc import Sequence

from harmony_assets.models.base import Span

_OPENING = re.compile(r".*(?:\n|:\s|：)\s*", re.DOTALL)  # whole lines, or up to a label's colon
_CLOSING = re.compile(r"\s*\n.*|\s+\S+[:：]\s*", re.DOTALL)


def own_spans(texts: Sequence[str]) -> list[Span]:
    """Where each text lies between the lines and labels with which all of them open and close.

    No answer key is looked at, so none can shape a subdomain.

    >>> own_spans(["Q: What is ice?\\nA:", "Q: What is air?\\nA:"])
    [(3, 15), (3, 15)]
    """
    if len(set(texts)) < 2:
        return [(0, len(text)) for text in texts]
    opening = _OPENING.match(_shared_start(texts))
    start = opening.end() if opening else 0
    shared = _shared_start([text[start:][::-1] for text in texts])[::-1]
    closing = next((len(shared) - at for at in range(len(shared)) if _CLOSING.fullmatch(shared, at)), 0)
    return [(start, len(text) - closing) for text in texts]


def _shared_start(texts: Sequence[str]) -> str:
    first, last = min(texts), max(texts)
    return first[: next((at for at, char in enumerate(first) if char != last[at]), len(first))]
