"""What was seen of each served model, by its source."""

from pydantic import TypeAdapter

from harmony_assets.ids import canonical_json
from harmony_assets.models.served.abilities import Sighting
from harmony_assets.models.served.identity import ServedModel
from harmony_assets.store.database import Store
from harmony_assets.store.rows import fetch, put

_SIGHTING = TypeAdapter(Sighting)


def find_sighting(store: Store, source: str) -> Sighting | None:
    with store.read() as db:
        rows = fetch(db, "SELECT sighting FROM internal.sightings WHERE source = ?", source)
    return _SIGHTING.validate_json(rows[0]["sighting"]) if rows else None


def save_sighting(store: Store, model: ServedModel) -> None:
    row = {"source": model.source, "base_url": model.endpoint.base_url}
    with store.write() as db:
        put(db, "sightings", row | {"sighting": canonical_json(model.sighting)})
