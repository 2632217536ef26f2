"""Take the final answer out of a worked solution."""

import re

_HASHES = re.compile(r"(?:^|\s)#### *(.+)\Z")
_BOX = re.compile(r"\\(?:boxed|fbox)(?:\s*\{| +([^\s$]+))")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)


def after_hashes(solution: str) -> str | None:
    """What follows "####" on the last line, as GSM8K writes its answers."""
    final = _HASHES.search(solution)
    return final[1] if final else None


def boxed(solution: str) -> list[str]:
    r"""What each \boxed{} holds, as MATH writes its answers. One that is empty or never closed gives "".

    >>> boxed(r"Not \boxed 2 but \boxed{x^{2}}.")
    ['2', 'x^{2}']
    """
    held, at = [], 0
    while box := _BOX.search(solution, at):
        if box[1]:
            held.append(box[1])
            at = box.end()
            continue
        depth = 1
        for brace in _BRACE.finditer(solution, box.end()):
            if not (depth := depth + {"{": 1, "}": -1}.get(brace[0], 0)):
                held.append(solution[box.end() : brace.start()].strip())
                at = brace.end()
                break
        else:
            return [*held, ""]
    return held
