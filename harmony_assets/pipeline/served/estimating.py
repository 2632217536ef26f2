"""What scoring would send to servers, worked out from the prompts' lengths. None of them is sent."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from harmony_assets.models.base import Prompt
from harmony_assets.models.served.identity import ServedModel
from harmony_assets.models.served.replies import CHARACTERS_PER_TOKEN


@dataclass(frozen=True)
class Estimate:
    """The requests that are left. Tokens read are about right, and the others are upper bounds."""

    requests: int
    read_tokens: int
    written_tokens: int
    least_cost: float | None  # if nothing were written; None without prices
    most_cost: float | None


def estimate(model: ServedModel, prompts: Sequence[Prompt]) -> Estimate:
    from harmony_assets.models.served.answering import request_for

    read = written = 0
    for prompt in prompts:
        body = request_for(prompt, model.sighting.abilities)
        texts = body.get("prompt") or [
            json.dumps(turn, ensure_ascii=False) for turn in body.get("messages", ())
        ]
        texts = [texts] if isinstance(texts, str) else texts
        read += sum(len(text.encode()) // CHARACTERS_PER_TOKEN + 1 for text in texts)
        limit = body.get("max_completion_tokens") or body["max_tokens"]
        written += limit * (len(texts) if body.get("echo") else 1)
    return Estimate(
        len(prompts), read, written, model.endpoint.cost(read, 0), model.endpoint.cost(read, written)
    )
