"""Names that are unique, and safe as partition keys."""

import re
from collections.abc import Mapping
from pathlib import Path

from harmony_assets.ids import content_id
from harmony_assets.models.base import IN_MEMORY


def safe_name(text: str) -> str:
    """The text without the characters that have a meaning in Dagster's partition keys."""
    return re.sub(r"[|,\[\]\x00-\x20\x7f]+|\.{3,}", "-", text.strip()) or "model"


def unique_name(name: str, identity: object, taken: Mapping[str, object]) -> str:
    """The name, with a short hash added if `taken` has it for another identity."""
    return name if taken.get(name, identity) == identity else f"{name}-{content_id(identity)[:6]}"


def is_gone(source: str) -> bool:
    """Whether a named thing was a file or folder that has since been deleted, or was only in memory."""
    return source.startswith(IN_MEMORY) or (Path(source).is_absolute() and not Path(source).exists())
