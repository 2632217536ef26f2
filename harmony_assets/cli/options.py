"""Options that several commands share, and flags made from the fields of a dataclass."""

import dataclasses
import functools
import inspect
import re
import typing
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand, TyperOption

from harmony_assets.benchmarks.options import (
    ESCAPED,
    BenchmarkOptions,
    ItemOptions,
    ProtocolOptions,
    ReadOptions,
)
from harmony_assets.errors import HarmonyError

Json = Annotated[bool, Option("--json", help="Print only JSON on stdout.")]
Stats = Annotated[bool, Option("--stats", help="Also print the statistics, and every spot and subdomain.")]

MODELS_HELP = "Only this model; * matches anything. Repeatable."
BENCHMARKS_HELP = "Only this benchmark. Repeatable."
Models = Annotated[list[str] | None, Option("--model", "-m", help=MODELS_HELP)]
Benchmarks = Annotated[list[str] | None, Option("--benchmark", "-b", help=BENCHMARKS_HELP)]

RUNNING, DIVIDING = "How the model is run", "Subdomains and Harmony"
Device = Annotated[str | None, Option(help="auto, cpu, cuda, cuda:1 or mps.", rich_help_panel=RUNNING)]
Precision = Annotated[
    str | None,
    Option(
        help="fp32, bf16, fp16, or auto: the checkpoint's own. By default auto on a GPU, and else fp32.",
        rich_help_panel=RUNNING,
    ),
]
Similarity = Annotated[
    str | None,
    Option(
        help="What they are found from: predictive (the default), ngrams or embeddings. "
        "The result takes the place of the pair's earlier one.",
        rich_help_panel=DIVIDING,
    ),
]
Subdomains = Annotated[
    str | None,
    Option(
        metavar="NAME|FILE",
        help="Use a frozen set (see `freeze`), or the data's `groups`.",
        rich_help_panel=DIVIDING,
    ),
]
TitlesBy = Annotated[
    str | None,
    Option(
        metavar="MODEL",
        help="Have this model give the subdomains and weak spots titles.",
        rich_help_panel=DIVIDING,
    ),
]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="A setting of [model], [graph], [clustering] or [statistics] for this command, as in "
        "clustering.max_k=10. With no value it has its default. Repeatable.",
        rich_help_panel=DIVIDING,
    ),
]
_SETTABLE = re.compile(r"((?:model|graph|clustering|statistics)\.\w+)=(.*)")


def overrides(flags: Mapping[str, object], settings: list[str] | None) -> dict[str, object]:
    """The settings that a command's own flags and its --set give, by their dotted keys."""
    from harmony_assets.settings.config import DEFAULT

    given = {key: value for key, value in flags.items() if value is not None}
    for text in settings or ():
        if not (match := _SETTABLE.fullmatch(text)):
            raise HarmonyError(
                f'--set cannot be "{text}".\nWrite it as in clustering.max_k=10, with a key of model, graph, '
                "clustering or statistics."
            )
        if match[1] in given:
            raise HarmonyError(f"{match[1]} is given twice.\nLeave one out.")
        given[match[1]] = match[2] or DEFAULT
    return given


_Function = Callable[..., None]

_BENCHMARK_PANELS: dict[type, str] = {
    ItemOptions: "Which items",
    ProtocolOptions: "How they are asked",
    ReadOptions: "How a file is read",
}


def with_options(
    argument: str, options: type, panels: Mapping[type, str], *, without: Collection[str] = ()
) -> Callable[[_Function], _Function]:
    """A decorator that gives a command a flag for each field of the dataclass `options`.

    The command receives them together, as its `argument`. `panels` has a heading for each base class.
    """
    added = [
        _parameter(panel, field)
        for kind, panel in panels.items()
        for field in dataclasses.fields(kind)
        if field.name not in without
    ]
    return lambda command: _expanded(command, argument, options, added)


def _expanded(command: _Function, argument: str, options: type, added: list[inspect.Parameter]) -> _Function:
    """Wrap the command in one whose signature, which Typer reads, has the fields in place of `argument`."""

    @functools.wraps(command)
    def expanded(**arguments: Any) -> None:
        given = {parameter.name: _value(parameter.name, arguments.pop(parameter.name)) for parameter in added}
        command(**arguments, **{argument: options(**given)})

    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != argument]
    expanded.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
    return expanded


def _parameter(panel: str, field: dataclasses.Field[Any]) -> inspect.Parameter:
    """The flag for a field, as a keyword parameter."""
    value_type: Any = list[str] | None if tuple[str, ...] in typing.get_args(field.type) else field.type
    choices = [word for kind in typing.get_args(field.type) for word in _literal_values(kind)]
    metavar = "|".join(choices) or ("N" if int in typing.get_args(field.type) else None)
    flag = Option(
        *field.metadata["flags"], help=field.metadata["help"], metavar=metavar, rich_help_panel=panel
    )
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[value_type, flag]
    )


def _literal_values(kind: Any) -> tuple[str, ...]:
    return typing.get_args(kind) if typing.get_origin(kind) is typing.Literal else ()


def _value(name: str, value: Any) -> Any:
    """A flag's value as the dataclass takes it: a list as a tuple, and a typed `\\n` as a line break."""
    if isinstance(value, list):
        return tuple(_value(name, element) for element in value) or None
    return value.replace("\\n", "\n") if name in ESCAPED and value else value


with_benchmark_options = with_options("benchmark_options", BenchmarkOptions, _BENCHMARK_PANELS)


class Command(TyperCommand):
    """A command whose help shows `--model MODEL` and a bare `--json`, where Typer would show types."""

    def get_params(self, ctx: Any) -> list[Any]:
        parameters = super().get_params(ctx)
        for option in parameters:
            if isinstance(option, TyperOption) and option.metavar is None:
                option.metavar = "" if option.is_flag else max(option.opts, key=len).split("-")[-1].upper()
        return parameters
