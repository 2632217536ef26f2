"""A back end whose models are Python functions, for tests that need exact replies to any prompt."""

from typing import ClassVar

from harmony_assets.models.base import Backend, Batch, ItemOutput, LoadedModel, ModelIdentity
from harmony_assets.models.registry import BACKENDS


class Scripted(Backend):
    capabilities = frozenset({"generate"})
    replies: ClassVar[dict] = {}

    def identify(self, source):
        return ModelIdentity(id=source, source=source)

    def load(self, model):
        return _Model(self.replies[model.source])


class _Model(LoadedModel):
    def __init__(self, reply):
        self.reply = reply

    def run(self, prompts, *, distributions):
        for prompt in prompts:
            said = self.reply(prompt)
            yield Batch((said if isinstance(said, ItemOutput) else ItemOutput(response=said),))


def scripted(monkeypatch, name, reply):
    """Name a model that answers a prompt with `reply(prompt)`. Returns its source, and its prompts."""
    asked, source = [], f"scripted:{name}"

    def noting(prompt):
        said = reply(prompt)
        asked.append(prompt)
        return said

    monkeypatch.setitem(BACKENDS, "scripted", "tests.scripted:Scripted")
    monkeypatch.setitem(Scripted.replies, source, noting)
    return source, asked
