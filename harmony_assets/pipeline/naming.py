"""Names that are unique, and safe as partition keys."""

import re
from collections.abc import Mapping
from pathlib import Path

from harmony_assets.ids import content_id


def safe_name(text: str) -> str:
    """Without the characters that Dagster gives a meaning in partition keys."""
    return re.sub(r"[|,\[\]\x00-\x20\x7f]+|\.{3,}", "-", text.strip()) or "model"


def unique_name(name: str, identity: object, taken: Mapping[str, object]) -> str:
    return name if taken.get(name, identity) == identity else f"{name}-{content_id(identity)[:6]}"


def is_gone(source: str) -> bool:
    """Whether a named thing was a file or folder that has since been deleted."""
    return Path(source).is_absolute() and not Path(source).exists()
