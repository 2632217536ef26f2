"""The transformers back end, and the only importer of torch.

Finding a model, without torch:  checkpoints (its identity), files (what it is made of), hub (downloads).
Loading it:                      kinds (whether it can be run), loading, devices, messages; or borrowing.
Running it:                      scorer, which hands the prompts to causal or to seq2seq.
A causal pass, in order:         checks, chat, encoding, packing or padding, forward, attention, decoding.
Other uses of torch:             embedding, classifying, device_divergences.
"""

from collections.abc import Sequence

from harmony_assets.errors import HarmonyError
from harmony_assets.models.base import IN_MEMORY, Backend, LoadedModel, ModelIdentity, Precision
from harmony_assets.models.hf import checkpoints


class Transformers(Backend):
    """Runs a folder or a hub model in this process."""

    capabilities = frozenset({"loglikelihood", "generate", "distributions", "token_scores"})

    def identify(self, source: str) -> ModelIdentity:
        return checkpoints.locate(source, self.settings, self.cache / "digests")

    def load(self, model: ModelIdentity) -> LoadedModel:
        from harmony_assets.models.hf.scorer import load_scorer

        assert isinstance(model, checkpoints.Checkpoint)
        return load_scorer(model, self.settings)

    def precisions(self) -> Sequence[Precision]:
        from harmony_assets.models.hf.devices import offered_precisions

        return offered_precisions(self.settings)

    def resolve_on_worker(self, model: ModelIdentity) -> ModelIdentity:
        assert isinstance(model, checkpoints.Checkpoint)
        return checkpoints.resolve_on_worker(model, self.settings, self.cache / "digests")


class InMemory(Backend):
    """Runs a model that was handed to `score` as an object. Its session is given its identity."""

    capabilities = Transformers.capabilities

    def identify(self, source: str) -> ModelIdentity:
        raise HarmonyError(
            f"{source.removeprefix(IN_MEMORY)} was scored in memory, so its weights are not here.\n"
            "Give the model to `score` again, or save it and name its folder."
        )

    def load(self, model: ModelIdentity) -> LoadedModel:
        from harmony_assets.models.hf.borrowing import borrowed_scorer

        assert isinstance(model, checkpoints.Borrowed)
        return borrowed_scorer(model, self.settings)
