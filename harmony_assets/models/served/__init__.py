"""The back end for models behind an OpenAI-compatible server.

Where it is:           endpoint.
Talking to it:         connection (retries), replies (what comes back), meter (what that costs).
Finding out about it:  probe (what it can do), identity (which weights answer).
Running it:            answering (one prompt), running (many at once, with a journal).
"""

from harmony_assets.models.base import Backend, LoadedModel, ModelIdentity
from harmony_assets.models.served.endpoint import Endpoint, parse_source
from harmony_assets.models.served.identity import ServedModel, identify
from harmony_assets.models.served.meter import Meter


class Served(Backend):
    """Sends prompts to a server. What a given server can do is in its model's `abilities`."""

    capabilities = frozenset({"loglikelihood", "generate"})
    remote = True

    def identify(self, source: str) -> ModelIdentity:
        """The model under the default settings. A workspace's are applied in `pipeline/served`."""
        name, address, revision = parse_source(source)
        return identify(source, Endpoint(name, address, revision=revision or None), None, Meter())

    def load(self, model: ModelIdentity) -> LoadedModel:
        from harmony_assets.models.served.running import Requester

        assert isinstance(model, ServedModel)
        return Requester(model)
