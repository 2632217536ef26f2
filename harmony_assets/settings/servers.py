"""The settings of served models: `[server]` for `openai:NAME`, and a `[models.NAME]` table for its own."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from harmony_assets.models.served.endpoint import KEY_VARIABLE, Endpoint, Way, checked_url
from harmony_assets.settings.sections import Name, Section, StatedFacts

_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_HARMONYS_OWN = (
    "model",
    "prompt",
    "messages",
    "stream",
    "n",
    "echo",
    "logprobs",
    "temperature",
    "max_tokens",
)


def _variable(name: str) -> str:
    if name and not (name.isidentifier() and name == name.upper()):
        raise ValueError(f"Give the name of the variable that holds the key, such as {KEY_VARIABLE}")
    return name


class _Reaching(Section):
    """The keys that both tables have. `Endpoint` has their defaults."""

    base_url: Annotated[str, AfterValidator(checked_url)] | None = None
    api_key_env: Annotated[str, AfterValidator(_variable)] | None = None
    revision: Annotated[Name, Field(min_length=1)] | None = None
    choices: Way | None = None
    extra_body: dict[str, JsonValue] | None = None
    concurrency: int | None = Field(default=None, ge=1, le=1024)
    timeout_seconds: Annotated[_Amount, Field(gt=0)] | None = None
    patience_seconds: _Amount | None = None
    input_price: _Amount | None = None
    output_price: _Amount | None = None
    allow_private: bool | None = None
    drift: Annotated[_Amount, Field(le=1)] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("Give both input_price and output_price")
        if taken := [key for key in _HARMONYS_OWN if key in (self.extra_body or {})]:
            raise ValueError(f"Harmony sets {taken[0]} itself. Leave it out of extra_body")
        return self

    def endpoint(self, **given: Any) -> Endpoint:
        """The endpoint with these settings, and with those `given` that are not empty in their place."""
        own = self.model_dump(include=set(_Reaching.model_fields), exclude_none=True)
        return Endpoint(**own | {key: value for key, value in given.items() if value})


class ServerSettings(_Reaching):
    """The `[server]` table."""

    budget: _Amount | None = None  # of one command or run, over all servers


class ModelEntry(StatedFacts, _Reaching):
    """A `[models.NAME]` table: what is known of a model and, with a `base_url`, where it is served."""

    model: Annotated[Name, Field(min_length=1)] | None = None  # its name there; by default the table's

    @model_validator(mode="after")
    def _has_an_address(self) -> Self:
        if not self.base_url and (idle := sorted(self.model_fields_set - set(StatedFacts.model_fields))):
            raise ValueError(f"{idle[0]} is for a served model. Give its base_url too")
        return self

    @property
    def facts(self) -> StatedFacts:
        return StatedFacts(**self.model_dump(include=set(StatedFacts.model_fields), exclude_none=True))
