"""What every audit and study gets from its line in a registry."""

import ast
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import dagster as dg
import pytest

import harmony_assets
from harmony_assets.analysis.subject import subject_of
from harmony_assets.audits.registry import AUDITS, concerns, enabled_audits
from harmony_assets.defs.resources import HarmonyResource
from harmony_assets.pipeline.plan import Pair
from harmony_assets.pipeline.session import Session
from harmony_assets.studies.registry import STUDIES
from tests.quizzes import write_jsonl

PACKAGE = Path(harmony_assets.__file__).parent
MISTYPED = (
    "audit.run cannot be 'typos'.\nChoose among prompt_format, choice_order, robustness, contamination."
)


def test_every_function_that_is_named_late_exists():
    named = []
    for path in sorted([*PACKAGE.glob("audits/*/__init__.py"), *PACKAGE.glob("studies/*/__init__.py")]):
        module = import_module(".".join(path.parent.relative_to(PACKAGE.parent).parts))
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "late":
                named.append(".".join(eval(ast.unparse(argument), vars(module)) for argument in node.args))
    assert len(named) >= len(AUDITS)
    assert [name for name in named if not callable(pkgutil.resolve_name(name))] == []


def test_an_analysis_is_named_after_its_folder():
    assert [name for name, analysis in (AUDITS | STUDIES).items() if analysis.name != name] == []


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"harmony_assets.audits"}),
        (["audit", "--help"], {"dagster", "matplotlib", "mlflow", "openpyxl", "scipy", "sklearn", "torch"}),
    ],
)
def test_help_imports_little(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "harmony_assets", *arguments]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert imported & unwanted == set()


def test_an_audit_may_be_named_in_any_case():
    settings = Session(overrides={"audit.run": "Choice_Order"}).config.audit
    assert AUDITS["choice_order"] in enabled_audits(settings)


@pytest.mark.parametrize("command", ["score", "audit", "import", "watch"])
def test_a_mistyped_audit_stops_a_command_before_any_work(command, tmp_path, tiny, quiz, cli, loads):
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "harmony.toml").write_text('[audit]\nrun = ["robustness", "typos"]')
    log = write_jsonl(tmp_path / "log.jsonl", [{"id": at, "correct": at % 2} for at in range(40)])
    arguments = {"import": [log, "-m", "m", "-b", "b"], "watch": ["--all", "--once"]}
    ran = cli(command, *arguments.get(command, ["-m", tiny, "-b", quiz]))
    assert (ran.code, ran.err.count(MISTYPED.split("\n")[0])) == (1, 1)
    assert " ".join(MISTYPED.split()) in " ".join(ran.err.split())
    assert loads == []
    with Session().store.read() as db:
        assert db.sql("SELECT count(*) FROM internal.passes").fetchall() == [(0,)]


def test_a_mistyped_audit_stops_a_dagster_run():
    with pytest.raises(dg.Failure) as failure:
        HarmonyResource(audits=["typos"]).create_resource(dg.build_init_resource_context())(None)
    assert failure.value.description == MISTYPED


def test_an_audit_of_one_benchmark_does_not_concern_another(home):
    subject = subject_of(Session(), Pair("tiny", "quiz"))
    assert {name for name, audit in AUDITS.items() if not concerns(audit, subject)} == {
        "bias",
        "instruction_types",
    }
