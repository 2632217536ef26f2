"""Content hashes: the same inputs give the same id, on any machine."""

import dataclasses
import hashlib
import json
from typing import Any


def canonical_json(value: object) -> str:
    """JSON with sorted keys and no spaces. Dataclasses count as their fields."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False, default=_fields)


def content_id(*parts: object) -> str:
    """Twenty hexadecimal digits that stand for `parts`."""
    return hashlib.sha256(canonical_json(parts).encode()).hexdigest()[:20]


def _fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
