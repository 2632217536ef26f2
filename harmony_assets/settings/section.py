"""What every table of harmony.toml has in common."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def _from_home(path: str, info: ValidationInfo) -> str:
    return str((info.context or {}).get("home", Path()) / Path(path).expanduser())


def listed(value: Any) -> Any:
    """One value may stand where a list is expected."""
    return [value] if isinstance(value, str | dict) else value


# A relative path starts at the workspace, so that it means the same from any directory.
FilePath = Annotated[str, AfterValidator(_from_home)]
Texts = Annotated[tuple[str, ...], BeforeValidator(listed)]
