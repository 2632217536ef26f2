"""The `[scorers.NAME]` tables of harmony.toml: a judge, a classifier or a function that marks responses."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StringConstraints, field_validator, model_validator

from harmony_assets.errors import HarmonyError
from harmony_assets.settings.sections import FilePath, Section
from harmony_assets.tabular.scales import Scale, parse_scale

NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")  # of a scorer or a dimension, since metrics are named after them

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_KEYS = {
    "judge": ("rubric", "scale", "chat", "thinking", "max_new_tokens"),
    "classifier": ("label", "avoid"),
    "function": ("scale",),
}


def _as_range(scale: Any) -> Any:
    return "-".join(map(str, scale)) if isinstance(scale, list) else scale


class ScorerSettings(Section):
    """A `[scorers.NAME]` table."""

    judge: _Text | None = None  # a model, named as for `harmony score`
    rubric: _Text | dict[str, _Text] | None = None  # one, or one for each dimension
    chat: bool = True
    thinking: bool | None = None
    max_new_tokens: int | None = Field(default=None, ge=1)
    classifier: _Text | None = None  # a folder or a hub id
    label: _Text | None = None  # the score is this label's probability,
    avoid: _Text | None = None  # or 1 less this one's
    function: FilePath | None = None  # FILE.py:NAME
    scale: Annotated[str | None, BeforeValidator(_as_range)] = None  # from the worst to the best

    @property
    def ends(self) -> Scale:
        return parse_scale(self.scale or ("1-5" if self.judge else "0-1"))

    @field_validator("scale")
    @classmethod
    def _two_ends(cls, scale: str) -> str:
        try:
            parse_scale(scale)
        except HarmonyError:
            raise ValueError('Give the worst score and the best, as in "1-10"') from None
        return scale

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        kinds = [kind for kind in _KEYS if getattr(self, kind)]
        if len(kinds) != 1:
            raise ValueError("Give it exactly one of judge, classifier and function")
        if others := sorted(self.model_fields_set - {*kinds, *_KEYS[kinds[0]]}):
            raise ValueError(f"A {kinds[0]} takes no {others[0]}. Its keys are {', '.join(_KEYS[kinds[0]])}")
        if self.judge and not self.rubric:
            raise ValueError("Give the judge a rubric")
        if isinstance(self.rubric, dict) and not all(map(NAME.fullmatch, self.rubric)):
            raise ValueError("Name the rubric's dimensions with small letters, digits and _")
        if self.thinking is not None and not self.chat:
            raise ValueError("Thinking needs the chat template. Leave out chat = false")
        if self.classifier and bool(self.label) == bool(self.avoid):
            raise ValueError('Give either the label that is wanted, or one to avoid, as in avoid = "toxic"')
        if self.function and not re.fullmatch(r".+\.py:\w+", self.function):
            raise ValueError('Give a file and a function in it, as in "checks.py:is_polite"')
        return self
