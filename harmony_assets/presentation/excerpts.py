"""Items' texts, shortened for a list so that what tells them apart stays."""

import re
from collections import Counter
from collections.abc import Sequence

_OPENING = 30  # characters of a preamble that stay, so that a reader knows it again
_SHORTEST_PREAMBLE = 60
_SENTENCE_END = re.compile(r"(?:[.?!]\s|[。？！\n])\s*(?=\S)")


def preamble_lengths(texts: Sequence[str]) -> list[int]:
    """For each text, the length of the opening sentences that it shares with others; 0 if they are short.

    Of several such openings it is the one whose repeats take most room: a few texts may share more by luck.
    """
    openings = {
        text: [
            (end.end(), hash(text[: end.end()])) for end in _SENTENCE_END.finditer(text, _SHORTEST_PREAMBLE)
        ]
        for text in set(texts)
    }
    uses = Counter(opening for own in openings.values() for opening in own)
    shared = ([opening for opening in openings[text] if uses[opening] > 1] for text in texts)
    return [max(own, key=lambda opening: (uses[opening] - 1) * opening[0], default=(0,))[0] for own in shared]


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
