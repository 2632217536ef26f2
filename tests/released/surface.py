"""The names that programs may rely on. `python -m tests.released.surface` adds new ones to the list."""

import dataclasses
import inspect
import tempfile
import typing
from pathlib import Path

import typer
from pydantic import BaseModel

import harmony_assets
from harmony_assets.cli.main import app
from harmony_assets.settings.config import Config
from harmony_assets.store.database import Store

LIST = Path(__file__).with_name("names.txt")


def names(home):
    return {*_commands(), *_keys(Config, "setting"), *_python(), *_dagster(), *_views(home)}


def _commands():
    for name, command in typer.main.get_command(app).commands.items():
        yield f"command: {name}"
        yield from (
            f"command {name}: {flag}" for one in command.params for flag in (*one.opts, *one.secondary_opts)
        )


def _keys(kind, path):
    if inspect.isclass(kind) and issubclass(kind, BaseModel):
        fields = {name: field.annotation for name, field in kind.model_fields.items()}
    else:
        ours = dataclasses.is_dataclass(kind) and kind.__module__.startswith("harmony_assets")
        fields = typing.get_type_hints(kind) if ours else {}
    for inner in typing.get_args(kind):
        yield from _keys(inner, path)
    for name, inner in fields.items():
        yield f"{path}: {name}"
        yield from _keys(inner, f"{path} {name}")


def _python():
    for name in harmony_assets.__all__:
        thing = getattr(harmony_assets, name)
        yield f"python: {name}"
        if dataclasses.is_dataclass(thing):
            own = [*(field.name for field in dataclasses.fields(thing)), *dir(thing)]
            yield from (f"python {name}: {one}" for one in own if not one.startswith("_"))
        elif inspect.isfunction(thing) or name.endswith("Callback"):
            yield from (f"python {name}: {one}" for one in inspect.signature(thing).parameters)


def _dagster():
    definitions = harmony_assets.dagster_definitions("")
    graph = definitions.resolve_asset_graph()
    yield from (f"asset: {key.to_user_string()}" for key in graph.get_all_asset_keys())
    yield from (f"check: {key.name}" for key in graph.asset_check_keys)
    yield from (f"job: {job.name}" for job in definitions.jobs)
    yield from (f"sensor: {sensor.name}" for sensor in definitions.sensors)
    for job in definitions.resolve_all_job_defs():
        for op in job.graph.iterate_op_defs():
            yield f"op: {op.name}"
            if op.pool:
                yield f"op in pool {op.pool}: {op.name}"
    for node in graph.asset_nodes:
        for dimension in getattr(node.partitions_def, "partitions_defs", ()):
            yield f"partitions {dimension.name}: {dimension.partitions_def.name}"


def _views(home):
    query = """SELECT table_name, column_name FROM duckdb_columns()
               WHERE database_name = 'live' AND schema_name = 'main'"""
    with Store(home).read() as db:
        return [
            f"view {view}: {column}"
            for view, column in db.sql(query).fetchall()
            if not view.startswith(("duckdb_", "sqlite_", "pragma_"))
        ]


def listed(file=LIST):
    rows = (row.partition(": ") for row in file.read_text().splitlines())
    return {f"{head}: {name}" for head, _, rest in rows for name in rest.split()}


def add_to(file, found):
    """Nothing is ever taken off a list."""
    by_head = {}
    for head, name in sorted(one.split(": ") for one in found | listed(file)):
        by_head.setdefault(head, []).append(name)
    file.write_text("".join(f"{head}: {' '.join(own)}\n" for head, own in by_head.items()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        add_to(LIST, names(Path(folder)))
