"""The program that runs math-verify for `maths.py`: a line with two answers in, and true or false out.

Answers are parsed only as LaTeX. math-verify's reader of plain expressions hands them to Python's `eval`.
"""

import json
import logging
import re
import sys
from contextlib import redirect_stdout, suppress
from functools import lru_cache
from typing import Any

_MOST_BYTES = 4 * 2**30


@lru_cache(maxsize=1024)
def _parsed(answer: str) -> Any:
    from math_verify import LatexExtractionConfig, parse

    answer = re.sub(r"(?<=\d)(?:\\[,;]|\{,\})(?=\d{3}(?!\d))", "", answer)  # or 30\,240 is a product
    reading = LatexExtractionConfig(boxed_match_priority=0)
    return parse(f"\\boxed{{{answer}}}", [reading], extraction_mode="first_match", parsing_timeout=None)


def _same(answer: str, right: str) -> bool:
    from math_verify import verify

    return bool(verify(_parsed(right), _parsed(answer), timeout_seconds=None))


def main() -> None:
    logging.disable()
    _same("1", "1")  # so that loading it counts against no item's time
    with suppress(ImportError, ValueError):
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
    print("ready", flush=True)
    for line in sys.stdin:
        with redirect_stdout(sys.stderr):
            same = _same(*json.loads(line))
        print(json.dumps(same), flush=True)


if __name__ == "__main__":
    main()
