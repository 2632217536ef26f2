"""Text without the entities and common tags of HTML, whose letters would stand inside a web page's words.

Items and corpus are treated alike, so an item that is about HTML is still found.
"""

import html
import re
from collections.abc import Callable, Iterable, Iterator

_ENTITY = re.compile(r"&(?:amp;){0,3}(#?\w{1,32};)")  # pages are often escaped twice
_TAG = re.compile(
    r"</?(?:[abiup]|br|em|strong|span|div|code|pre|su[bp]|li|[ou]l|t[dhr]|h[1-6]|font|mark)"
    r"(?: ?/?| [\w-]{1,30}=[^<>]{0,200})>",
    re.IGNORECASE,
)
_LONGEST = 256  # characters in either


def without_markup(texts: Iterable[str]) -> Iterator[str]:
    """The pieces of a text, which may be cut anywhere.

    >>> "".join(without_markup(["<p>Caf&eac", "ute; isn&#39;t <e", "m>a<b</em>"])).split()
    ['Café', "isn't", 'a<b']
    """
    return _replaced(_replaced(texts, "&", _ENTITY, _character), "<", _TAG, lambda tag: " ")


def _character(entity: re.Match[str]) -> str:
    return html.unescape(f"&{entity[1]}")


def _replaced(
    texts: Iterable[str], opening: str, pattern: re.Pattern[str], put: Callable[[re.Match[str]], str]
) -> Iterator[str]:
    """Replace a pattern in a stream. What follows the last `opening` of a piece waits for the next."""
    held = ""
    for text in texts:
        text = held + text
        at = text.rfind(opening, max(len(text) - _LONGEST, 0))
        text, held = (text, "") if at < 0 else (text[:at], text[at:])
        yield pattern.sub(put, text) if opening in text else text
    yield pattern.sub(put, held)
