"""What MLflow refused to take, in words. A place is one line, which the store keeps."""

from collections.abc import Iterable, Mapping

from harmony_assets.text import some

_EXPERIMENT, _VERSION, _OUTDATED = "the experiment ", "the tags of ", ": it still has "
_WAY_OUT = (
    "It is all stored, and is not tried again by itself. Once you have the rights (EDIT on the registered "
    "model, and on the experiment that a run or logged model is in), run `harmony deliver`."
)


def experiment_place(name: str) -> str:
    return f'{_EXPERIMENT}"{name}"'


def version_place(name: str, number: str, why: str = "", outdated: str = "") -> str:
    place = f"{_VERSION}models:/{name}/{number}" + (f" ({why})" if why else "")
    return place + _OUTDATED + outdated if outdated else place


def outdated_tags(has: Mapping[str, str], due: Mapping[str, str | None]) -> str:
    """What a reader of a version's tags would get wrong: old values, and a regression that is not shown.

    >>> outdated_tags({"verdict/a": "even"}, {"regression/a": "regressed", "verdict/a": "uneven", "n/a": "1"})
    'no regression/a (now regressed), verdict/a = even (now uneven)'
    """
    return ", ".join(
        (f"{key} = {has[key]}" if key in has else f"no {key}")
        + f" (now {value or 'undefined: removing a tag needs MANAGE'})"
        for key, value in due.items()
        if (key in has or value == "regressed") and not key.startswith("regression_summary")
    )


def explain(places: Iterable[str]) -> list[str]:
    """One message on all these places, or none if there are none."""
    if not (places := list(dict.fromkeys(places))):
        return []
    places.sort(key=lambda place: not place.startswith((_EXPERIMENT, _VERSION)))
    named = dict.fromkeys(place.partition(_OUTDATED)[0] for place in places)
    lines = [f"MLflow did not let you write {some(named)}."]
    if any(place.startswith(_VERSION) for place in places):
        lines.append("A missing or outdated verdict tag there is not an all-clear.")
    lines += [f"Outdated: {place.removeprefix(_VERSION)}." for place in places if _OUTDATED in place]
    if any(place.startswith(_EXPERIMENT) for place in places):
        lines.append("For an experiment of your own, set mlflow.experiment in harmony.toml to a new name.")
    return ["\n".join([*lines, _WAY_OUT])]
