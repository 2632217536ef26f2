"""The mathematical answer in a reply, and whether it equals the right one.

math-verify decides that, in a process of its own. An answer such as 9^{9^{9^9}} keeps SymPy in C code that no
signal interrupts, so only ending the process can limit the time.
"""

import atexit
import json
import re
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from harmony_assets.benchmarks.columns.solutions import boxed
from harmony_assets.benchmarks.marking.finding import announced, first_clause, plain
from harmony_assets.benchmarks.marking.numbers import final_number, is_number
from harmony_assets.errors import HarmonyError

SECONDS = 10.0  # for one comparison
_LONGEST = 2000  # characters of an answer
_FORMULA = re.compile(r"\$\$(.+?)\$\$|(?<!\\)\$([^$\n]*[^$\\\n])\$|\\\[(.+?)\\\]|\\\((.+?)\\\)", re.DOTALL)
_LATEX = re.compile(r"\\[A-Za-z]{2}|\^")
_PROSE = re.compile(r"(?<![\\A-Za-z])(?:(?!sqrt|sin|cos|tan|log)[A-Za-z]{3}|(?:is|[Ss]o) )")
_BETWEEN_BOXES = re.compile(r"\}(?:[\s$,]|\\[()]|\band\b|\bor\b|\w ?=)*\\boxed")


def are_formulas(answers: Sequence[str]) -> bool:
    """Whether a benchmark's answers are mathematics: some are LaTeX, and most are that or numbers."""
    latex = sum(bool(_LATEX.search(answer)) for answer in answers)
    return latex > 0 and latex + sum(map(is_number, answers)) >= len(answers) / 2


def final_formula(reply: str) -> str:
    r"""What is boxed or announced, or else the last formula or number.

    >>> final_formula(r"So $x=\boxed{1}$ or $x=\boxed{2}$."), final_formula(r"The answer is $3\pi$ cm.")
    ('1, 2', '3\\pi')
    """
    if boxes := list(filter(None, boxed(reply))):
        line = next((line for line in reversed(reply.splitlines()) if "\\boxed" in line), "")
        count = len(boxed(line))  # several that stand together are one answer
        together = count if len(_BETWEEN_BOXES.findall(line)) == count - 1 else 1
        return ", ".join(dict.fromkeys(boxes[-max(together, 1) :]))
    text = plain(reply).strip()
    if line := next(filter(None, announced(text)), ""):
        formula = _FORMULA.search(line)
        return _held(formula) if formula else _bare(first_clause(line))
    formulas = list(_FORMULA.finditer(text))
    if formulas and not re.search(r"\d", text[formulas[-1].end() :]):
        return _held(formulas[-1])
    return _bare(text.rpartition("\n")[2]) or _bare(text)


def key_formula(key: str) -> str:
    """An accepted answer without the dollars or the worked solution around it."""
    if boxed(key):
        return final_formula(key)
    return key.strip().strip("$") if key.lstrip().startswith("$") else key


def _held(formula: re.Match[str]) -> str:
    return next(filter(None, formula.groups())).strip().rstrip(".,")


def _bare(text: str) -> str:
    """A formula that has no dollars around it or, of a sentence, its number."""
    text = text.strip(" *$#").removesuffix("\\]").rstrip(" *$.")
    if not _PROSE.search(text):
        return text
    number = final_number(text)
    return number.text if number else text if len(text.split()) <= 3 else ""


@lru_cache(maxsize=4096)
def equivalent(answer: str, right: str) -> bool | None:
    """Whether two answers are mathematically the same. None if that could not be decided in time."""
    return _VERIFIER.ask(answer, right) if len(answer) <= _LONGEST else None


class _Verifier:
    """The process that runs math-verify. It is started when first needed, and again after it was ended."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None
        self._lock = threading.Lock()
        atexit.register(self._end)

    def ask(self, answer: str, right: str) -> bool | None:
        with self._lock:
            process = self._process = self._process or _started()
            assert process.stdin
            assert process.stdout
            timer, verdict = threading.Timer(SECONDS, process.kill), ""
            timer.start()
            try:
                with suppress(OSError):
                    print(json.dumps([answer, right]), file=process.stdin, flush=True)
                    verdict = process.stdout.readline()
            finally:
                timer.cancel()
                if not verdict or process.poll() is not None:  # also after Ctrl-C, lest an answer come late
                    self._end()
            return bool(json.loads(verdict)) if verdict else None

    def _end(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            with suppress(OSError):
                process.communicate()


def _started() -> subprocess.Popen[str]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("verifier.py"))]
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True)
    assert process.stdout
    if not process.stdout.readline():
        process.communicate()
        raise HarmonyError("The metric math cannot start math-verify.\nRun `pip install math-verify`.")
    return process


_VERIFIER = _Verifier()
