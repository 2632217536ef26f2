"""Each page's blocks, run from top to bottom as a reader would run them. All pages share one workspace."""

import ast
import re
import socket
from contextlib import contextmanager
from pathlib import Path

import pytest

from harmony_assets import score
from harmony_assets.settings.config import load_config
from tests.docs.commands import commands, why_not_run
from tests.docs.pages import CHAPTERS, PAGES, blocks
from tests.docs.stage import environment, furnish

REGRESSED = 3
# The other pages run under `make test-slow`. test_names.py always parses them.
SLOW_CHAPTERS = (
    "comparing",
    "importing",
    "leaderboard",
    "report",
    "studies",
    "training",
    "watching",
    "workspace",
)
QUICK = set(CHAPTERS) - {f"docs/{name}.md" for name in SLOW_CHAPTERS}


def is_run(block):
    if block.language == "sh":
        return not all(map(why_not_run, commands(block.text)))
    return block.language in ("python", "sql")


def no_connection(_, address):
    pytest.fail(f"An example tried to reach {address}. Give it a stand-in in tests/docs/stage.py.")


@contextmanager
def inside(home):
    import matplotlib.font_manager  # noqa: F401 (under another HOME it would list the fonts again)
    from huggingface_hub import constants

    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment(home).items():
            patch.setenv(name, str(value))
        patch.setattr(constants, "HF_HUB_CACHE", str(home / "hub"))
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        patch.setattr(socket.socket, "connect", no_connection)
        patch.chdir(home)
        yield


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    home = tmp_path_factory.mktemp("reader")
    with inside(home):
        furnish(home)
    return home


def run_commands(block, cli):
    for words in commands(block.text):
        if why_not_run(words):
            continue
        assert words[0] == "harmony", words
        ran = cli(*words[1:])
        codes = (0, REGRESSED) if "--fail-on-regression" in words else (0,)
        assert ran.code in codes, f"{block.where}: {' '.join(words)}\n{ran.out}{ran.err}"
        assert ran.out or ran.err, words
        if "--json" in words:
            assert ran.json, words
        if "--out" in words:
            assert Path(words[words.index("--out") + 1]).expanduser().exists(), words


def run_python(block, names):
    """A comment after a bare value says what it is, up to any dots."""
    for statement in ast.parse(block.text).body:
        if isinstance(statement, ast.Expr) and not isinstance(statement.value, ast.Call):
            value = eval(ast.unparse(statement), names)
            said = block.text.splitlines()[statement.end_lineno - 1].partition("  # ")[2]
            assert repr(value).startswith(said.removesuffix("...")), block.where
        else:
            exec(compile(ast.Module([statement], []), block.where, "exec"), names)


def save(block, settings):
    """A block that starts with a file's name is that file from then on."""
    if named := re.match(r"# ([\w-]+\.toml)\n", block.text):
        path = settings if named[1] == settings.name else Path(named[1])
        path.write_text(block.text, "utf-8")
        assert load_config(path).dask.scheduler is None, "The commands after it would look for that cluster."


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[] if page in QUICK else [pytest.mark.slow])
        for page in PAGES
        if any(map(is_run, blocks(page)))
    ],
)
def test_the_examples_run(page, stage, cli):
    """A page may count on the README's first pair, and on nothing else that another page has made."""
    settings, names = stage / ".harmony" / "harmony.toml", {}
    settings.unlink(missing_ok=True)
    with inside(stage):
        score("openai-community/gpt2", "arc_easy", limit=500)
        for block in blocks(page):
            if block.language == "sh":
                run_commands(block, cli)
            elif block.language == "python":
                run_python(block, names)
            elif block.language == "sql":
                assert cli("sql", block.text, "--json").json, block.where
            elif block.language == "toml":
                save(block, settings)
