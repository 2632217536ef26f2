"""A task's `!function`s: what their source shows that they do, and importing them.

They are read before they are imported, since some run code as soon as they are.
"""

import ast
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from harmony_assets.benchmarks.lm_eval_tasks.library import package

_FUNCTION = "!function"
_DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef


def unimported(name: str, folder: Path) -> dict[str, list[str]]:
    """What stands in a configuration for a function that a file in `folder` names."""
    return {_FUNCTION: [name, str(folder)]}


def imported(value: Any) -> Any:
    """A copy of a configuration, with its functions imported."""
    from lm_eval.tasks._yaml_loader import _import_func_in_yml

    if isinstance(value, dict) and _FUNCTION in value:
        name, folder = value[_FUNCTION]
        return _import_func_in_yml(name, Path(folder))
    if isinstance(value, dict):
        return {key: imported(part) for key, part in value.items()}
    return list(map(imported, value)) if isinstance(value, list) else value


@dataclass
class Reach:
    """All the code that some functions can get to by name, outside other libraries."""

    sources: dict[Path, str] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)  # that it uses, in full, as in subprocess.run
    _seen: set[tuple[Path, str]] = field(default_factory=set)

    def add(self, value: Any, *, called: bool = True) -> None:
        """Follow the functions in a part of a configuration, or only what importing them runs."""
        if isinstance(value, dict) and _FUNCTION in value:
            name, folder = value[_FUNCTION]
            self._follow(name if called else name.rpartition(".")[0], Path(folder), named=True)
        elif isinstance(value, dict):
            for key, part in value.items():  # Harmony takes the mean itself
                self.add(part, called=called and key != "aggregation")
        elif isinstance(value, list):
            for part in value:
                self.add(part, called=called)

    def _follow(self, name: str, folder: Path, *, named: bool = False) -> None:
        """Follow a dotted name into a module beside the task, or in lm-eval's tasks, or `named` by it."""
        self.names.add(name)
        parts = name.split(".")
        others = map(Path, sys.path) if named else [package().parent] * name.startswith("lm_eval.tasks.")
        for root in (folder, *others):
            for count in range(len(parts), 0, -1):
                if (file := root.joinpath(*parts[: count - 1], f"{parts[count - 1]}.py")).is_file():
                    self._visit(file, "")
                    self._visit(file, "".join(parts[count : count + 1]))
                    return

    def _visit(self, file: Path, definition: str) -> None:
        """Go through one of a module's definitions or, for "", the statements outside them."""
        if (file, definition) in self._seen:
            return
        self._seen.add((file, definition))
        self.sources[file] = file.read_text(encoding="utf-8")
        uses = _uses(self.sources[file])
        for name in uses.get(definition, ()):
            if (own := name.partition(".")[0]) in uses:
                self._visit(file, own)
            else:
                self._follow(name, file.parent)


@lru_cache(maxsize=512)
def _uses(source: str) -> dict[str, set[str]]:
    """The names that each of a module's definitions uses, and under "" those of its other statements."""
    tree = ast.parse(source)
    aliases: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom | ast.Import):
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else ""
            aliases |= {alias.asname or alias.name: start + alias.name for alias in node.names}
    uses: dict[str, set[str]] = {"": set()}
    for statement in tree.body:
        if not (isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test)):
            owner = statement.name if isinstance(statement, _DEFINITIONS) else ""
            uses.setdefault(owner, set()).update(_names(statement, aliases))
    return uses


def _names(statement: ast.stmt, aliases: dict[str, str]) -> Iterator[str]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
            first, dot, rest = ast.unparse(node).partition(".")
            if first.isidentifier() and (not dot or rest.replace(".", "_").isidentifier()):
                yield aliases.get(first, first) + dot + rest
        elif isinstance(node, ast.keyword) and ast.unparse(node) == "trust_remote_code=True":
            yield "trust_remote_code"
        elif isinstance(node, ast.Constant) and node.value == "code_eval":
            yield "code_eval"
