"""A workspace that cannot be written, for its permissions or for its file system.

Root ignores permissions, so the commands run in a process that has given that power up.
"""

import gzip
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harmony_assets.settings import workspace
from harmony_assets.store import database, names
from harmony_assets.store.database import Store
from tests.quizzes import quiz_rows, write_jsonl

RELEASED = Path(__file__).parents[1] / "released"
THEN = json.loads((RELEASED / "format-1.json").read_text())["results"]
COMMANDS = """
import contextlib, io, json, sys
from harmony_assets.cli.main import main
ran = []
for arguments in json.loads(sys.argv[1]):
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())) as out:
        with contextlib.redirect_stderr(io.StringIO()) as err:
            try:
                main(arguments)
            except SystemExit as stop:
                out.seek(0)
                ran.append([stop.code, out.read(), " ".join(err.getvalue().split())])
print(json.dumps(ran))
"""


def contents(home):
    return {path: path.is_file() and path.read_bytes() for path in home.rglob("*")}


def run_read_only(home, commands, *, mounted=False):
    """Each command's exit code, output and errors. They must change nothing, and leave no copy behind."""
    if mounted:  # seen by that process alone
        before = ["unshare", "-rm", "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', str(home)]
    else:
        before = [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"]
        subprocess.run(["chmod", "-R", "a-w", home], check=True)
    try:
        if before and (not shutil.which(before[0]) or subprocess.run([*before, "true"]).returncode):
            pytest.skip(f"{before[0]} cannot be used here")
        assert subprocess.run([*before, "touch", home / "probe"], capture_output=True).returncode
        (scratch := home.with_name("scratch")).mkdir(exist_ok=True)
        stored = contents(home)
        ran = subprocess.run(
            [*before, sys.executable, "-c", COMMANDS, json.dumps(commands, default=str)],
            capture_output=True,
            text=True,
            env=os.environ | {"TMPDIR": str(scratch)},
        )
    finally:
        subprocess.run(["chmod", "-R", "u+w", home], check=True)
    assert ran.returncode == 0, ran.stderr
    assert (contents(home) == stored, list(scratch.glob("harmony-*"))) == (True, [])
    return json.loads(ran.stdout)


def test_a_released_store_is_upgraded_and_read_without_a_write(tmp_path, cli):
    """Its results lack weak spots and verdicts, so even `show` has things to store."""
    (home := tmp_path / "home").mkdir()
    (home / "harmony.duckdb").write_bytes(gzip.decompress((RELEASED / "format-1.duckdb.gz").read_bytes()))
    (first, *_), (second, *_) = THEN
    same = [
        ["show", "--json"],
        ["show", "-m", first, "--items", "--json"],
        ["sql", "SELECT model, verdict FROM scores ORDER BY 1", "--json"],
        ["compare", first, second, "--json"],
        ["report", "--card", "model"],
    ]
    others = [["status"], ["leaderboard"], ["landscape"], ["trends"], ["rebalance"]]
    ran = run_read_only(home, [*same, *others, ["report", "--out", tmp_path / "report.html"]])
    assert [(code, err) for code, _, err in ran if code] == []
    assert [
        [one["model"], one["accuracy"], one["harmony"], one["verdict"]] for one in json.loads(ran[0][1])
    ] == THEN
    assert [out for _, out, _ in ran[: len(same)]] == [cli(*command).out for command in same]
    assert (tmp_path / "report.html").stat().st_size > 10**5


@pytest.mark.parametrize(
    "mounted", [pytest.param(False, marks=pytest.mark.slow), True], ids=["permissions", "file system"]
)
def test_what_reads_works_and_what_writes_gets_one_message(home, tmp_path, tiny, quiz, mounted):
    (home / "harmony.toml").write_text('[watch]\nbenchmarks = ["quiz"]\n[[watch.models]]\nname = "tuned"\n')
    (table := tmp_path / "scores.csv").write_text("item,score\n1,1\n2,0\n")
    reading = [
        ["status", "--json"],
        ["sql", "SELECT count(*) > 0 AS cached FROM distributions", "--json"],
        ["watch", "--dry-run"],
        ["audit", "-m", "tiny", "-b", "quiz"],
        ["preview", "quiz"],
    ]
    writing = [
        ["score", "-m", tiny, "-b", write_jsonl(tmp_path / "new.jsonl", quiz_rows(30))],
        ["score", "-m", tiny, "-b", quiz, "--bandwidth", "0.2"],
        ["import", table, "-m", "other"],
        ["rename", "New", "--subdomain", "0"],
        ["freeze", "kept", "-m", "tiny"],
        ["forget", "-m", "tiny", "--yes"],
        ["audit", "-m", "tiny", "-b", "quiz", "--all"],
        ["watch", "--once"],
        ["deliver"],
        ["init"],
        ["up"],
    ]
    with Store(home).lock("up"):
        ran = run_read_only(home, reading + writing, mounted=mounted)
    assert [(code, err) for code, _, err in ran[: len(reading)] if code] == []
    status = json.loads(ran[0][1])
    assert (status["up"], status["undelivered"]) == (True, [])
    assert status["problems"] == ['MLflow has no version of a model called "tuned" yet.']
    assert json.loads(ran[1][1]) == [{"cached": True}]
    for command, (code, _, err) in zip(writing, ran[len(reading) :], strict=True):
        assert (code, err.count("Error: "), "is read-only, and this needs" in err) == (1, 1, True), (
            command,
            err,
        )


def test_a_reader_sees_what_the_owner_stores_later_and_never_holds_the_owner_up(tmp_path, monkeypatch):
    def reader():
        with monkeypatch.context() as patch:
            patch.setattr(database, "is_read_only", lambda home: True)
            return Store(tmp_path)

    owner = Store(tmp_path)
    for dataset in ("first", "second"):
        with (earlier := reader()).reading():
            names.set_private(owner, dataset, True)  # and not yet published
            assert not names.is_private(earlier, dataset)
        assert names.is_private(reader(), dataset)
    with pytest.raises(workspace.ReadOnlyError):
        names.set_private(reader(), "third", True)
