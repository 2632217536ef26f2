"""Which weights answer at an endpoint. They can change under one name, so the name is not enough.

The user's revision says it if there is one. Otherwise it is what the server reports, and its pulse: the
probabilities of its likeliest tokens after a fixed prompt.
"""

from contextlib import closing
from dataclasses import dataclass, field
from math import exp
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harmony_assets.errors import TransientError
from harmony_assets.ids import content_id
from harmony_assets.models.base import ModelIdentity
from harmony_assets.models.served.abilities import Abilities, Sighting
from harmony_assets.models.served.endpoint import Endpoint
from harmony_assets.models.served.meter import Meter

if TYPE_CHECKING:
    from harmony_assets.models.served.connection import Connection

_PULSE_TOKENS = 5
_OF_THE_WEIGHTS = ("model", "root", "parent", "n_params", "size", "n_vocab", "modified")
_REPORTED = (*_OF_THE_WEIGHTS, "owned_by", "max_model_len", "system_fingerprint")


@dataclass(frozen=True, kw_only=True)
class ServedModel(ModelIdentity):
    endpoint: Endpoint
    sighting: Sighting
    change: str | None = None  # how the server now differs from the one that had this revision
    meter: Meter = field(default_factory=Meter, compare=False)
    journal: Path | None = None  # where answers are kept as they arrive


def identify(source: str, endpoint: Endpoint, earlier: Sighting | None, meter: Meter) -> ServedModel:
    """Ask the server. While it is as it was at the `earlier` sighting, that takes one tiny request."""
    from harmony_assets.models.served.connection import Connection, Failed
    from harmony_assets.models.served.probe import probe

    named = content_id(endpoint.model, endpoint.revision or endpoint.base_url, endpoint.extra_body)
    sighting, change = earlier if earlier and earlier.named == named else None, None
    with closing(Connection(endpoint, meter)) as connection:
        if sighting:
            try:
                change = _change(sighting, *_observed(connection, sighting.abilities), endpoint.drift)
            except Failed as failure:
                change = f"it fails a request that it used to answer ({failure})"
                probe(connection)  # which says what is wrong, if it answers none
        if sighting is None or (change and not endpoint.revision):
            abilities = probe(connection)
            try:
                reported, pulse = _observed(connection, abilities)
            except Failed as failure:
                raise TransientError(f"The server of {endpoint} fails. {failure}\nTry again.") from None
            seen = () if endpoint.revision else (_of_the_weights(reported), pulse)
            sighting = Sighting(content_id(named, *seen), named, abilities, reported, pulse)
    parameters = sighting.reported.get("n_params")
    return ServedModel(
        id=sighting.id,
        source=source,
        parameters=parameters if isinstance(parameters, int) else None,
        revision=endpoint.revision,
        thinks=sighting.abilities.thinks_when_on or sighting.abilities.fixed_temperature,
        endpoint=endpoint,
        sighting=sighting,
        change=change,
        meter=meter,
    )


def _observed(connection: "Connection", abilities: Abilities) -> tuple[dict[str, Any], dict[str, float]]:
    """What the server reports of the model, and its pulse."""
    from harmony_assets.models.served.probe import pulse

    cards, reply = connection.listed(), pulse(connection, abilities)
    name = connection.endpoint.model
    card = next((card for card in cards if card["id"] in (name, f"{name}:latest", reply.model)), {})
    said = card | (card["meta"] if isinstance(card.get("meta"), dict) else {})
    said |= {"model": reply.model, "system_fingerprint": reply.system_fingerprint}
    if reply.system_fingerprint == "fp_ollama":  # to other servers, `created` is the time of the request
        said["modified"] = card.get("created")
    top = sorted(next((place.top for place in reply.choices[0].places), []), key=lambda pair: -pair[1])
    return (
        {key: said[key] for key in _REPORTED if isinstance(said.get(key), str | int)},
        {token: round(exp(logprob), 3) for token, logprob in reversed(top[:_PULSE_TOKENS])},
    )


def _of_the_weights(reported: dict[str, Any]) -> dict[str, Any]:
    return {key: reported.get(key) for key in _OF_THE_WEIGHTS}


def _change(then: Sighting, reported: dict[str, Any], pulse: dict[str, float], drift: float) -> str | None:
    for key, now in _of_the_weights(reported).items():
        if now != then.reported.get(key) and drift < 1:
            return f"it reports the {key} {now}, and did {then.reported.get(key)}"
    # A token that is not among the likeliest has at most the least of theirs.
    moved = sum(
        abs(one[token] - other[token])
        if token in other
        else max(one[token] - min(other.values(), default=0), 0)
        for token in {*then.pulse, *pulse}
        for one, other in [(pulse, then.pulse) if token in pulse else (then.pulse, pulse)]
    ) / (sum(then.pulse.values()) + sum(pulse.values()) or 1)
    return f"its probabilities for a fixed prompt have moved by {moved:.0%}" if moved > drift else None
