"""Gives a command a flag for each field of `BenchmarkOptions`."""

import dataclasses
import functools
import inspect
import typing
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from harmony_assets.benchmarks.asking import ProtocolOptions
from harmony_assets.benchmarks.readers.options import ReadOptions
from harmony_assets.benchmarks.spec import BenchmarkOptions, ItemOptions

_PANELS = {
    ItemOptions: "Which items",
    ProtocolOptions: "How they are asked",
    ReadOptions: "How a file is read",
}
_ESCAPED = ("template", "description", "system", "stop")  # a shell has no easy way to type a line break


def with_benchmark_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command receives them together, as its argument `benchmark_options`."""
    added = [_parameter(kind, field) for kind in _PANELS for field in dataclasses.fields(kind)]

    @functools.wraps(command)
    def expanded(**arguments: Any) -> None:
        given = {parameter.name: _value(parameter.name, arguments.pop(parameter.name)) for parameter in added}
        command(**arguments, benchmark_options=BenchmarkOptions(**given))

    own = [one for name, one in inspect.signature(command).parameters.items() if name != "benchmark_options"]
    expanded.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
    return expanded


def _parameter(kind: type, field: dataclasses.Field[Any]) -> inspect.Parameter:
    value_type: Any = list[str] | None if tuple[str, ...] in typing.get_args(field.type) else field.type
    flag = Option(help=field.metadata["help"], rich_help_panel=_PANELS[kind])
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[value_type, flag]
    )


def _value(name: str, value: Any) -> Any:
    if isinstance(value, list):
        return tuple(_value(name, one) for one in value) or None
    return value.replace("\\n", "\n") if name in _ESCAPED and value else value
