"""The commands of a shell block, and those among them that a test cannot run."""

import re
import shlex
from functools import cache
from itertools import dropwhile, groupby

# By how a command starts. Any other must be a `harmony` command, and is run.
_NOT_RUN = {
    "installs, or runs these tests": r"make |pip install |pytest\b|source ",
    "only sets up the reader's shell": r"(export|cd|cp|mkdir) ",
    "serves until stopped": r"harmony up\b|harmony watch(?!.* --(once|dry-run))|dask (scheduler|worker) ",
    "is a model's server, or needs one": r"llama-server |transformers serve |harmony score .*--base-url ",
    "needs a model that can write items, and a person's verdicts": r"harmony (draft|accept) ",
    "trains or measures for minutes": r"python ",
    "takes hours, on published data": r"harmony (study examples/(?!.* --dry-run)|import \S+_models\.parquet)",
}
_BETWEEN = {";", "&", "&&", "|", "||"}


def commands(script):
    """Each simple command's words, without the variables before it, redirections, or a loop around it."""
    pending = ""
    for line in script.replace("\\\n", " ").splitlines(keepends=True):
        reader = shlex.shlex(pending := pending + line, posix=True, punctuation_chars=True)
        reader.whitespace_split = True
        try:
            tokens, pending = list(reader), ""
        except ValueError:  # a quotation goes on in the next line
            continue
        for between, run in groupby(tokens, _BETWEEN.__contains__):
            words = list(dropwhile(re.compile(r"do$|[A-Z_]+=").match, run))
            if words and not between and words[0] not in ("for", "done"):
                program = words[0].removeprefix(".venv/bin/")
                yield [program, *words[1 : words.index(">") if ">" in words else None]]
    assert not pending, f"A quotation is not closed: {pending}"


def why_not_run(words):
    return next((why for why, start in _NOT_RUN.items() if re.match(start, " ".join(words))), None)


@cache
def real_cli():
    from typer.main import get_command

    from harmony_assets.cli.main import app

    return get_command(app)


def flags(command):
    return {"--help", *(flag for one in command.params for flag in (*one.opts, *one.secondary_opts))}
