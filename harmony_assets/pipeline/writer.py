"""A model that writes for Harmony itself, as a judge or to give titles, and is not one of the grid's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from harmony_assets.engines import jobs
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.models.base import PASS_VERSION, PRECISIONS, Generation, Option, Prompt
from harmony_assets.models.served.identity import ServedModel
from harmony_assets.pipeline.models import find_checkpoint
from harmony_assets.pipeline.served.fitting import check_thinking
from harmony_assets.pipeline.served.naming import served_source
from harmony_assets.pipeline.served.sending import sending
from harmony_assets.pipeline.session import Progress, Session
from harmony_assets.store import passes
from harmony_assets.store.passes import Pass, ScoredItem

_TOKENS, _THINKING_TOKENS = 512, 8192
_BEFORE_A_TOKEN = re.compile(r"<(?=[^<>\s]{1,60}>)|\[(?=/?[A-Za-z_]{3,30}\])|◁")


def inert(text: str) -> str:
    """The text with an invisible space in whatever a tokenizer might take for a token such as <|im_end|>."""
    return _BEFORE_A_TOKEN.sub("\\g<0>\u200b", text)


def writer_source(session: Session, named: str) -> str:
    """The source of a model that harmony.toml names. A folder's path starts at the workspace."""
    folder = session.workspace.home / Path(named).expanduser()
    return served_source(session, named) or (str(folder.resolve()) if folder.is_dir() else named)


class Writer:
    """It writes greedily, through the same back ends and cluster as the models that are scored."""

    def __init__(
        self,
        session: Session,
        source: str,
        chat: bool,
        thinking: bool | None,
        limit: int | None,
        *,
        usual: int = _TOKENS,
    ) -> None:
        if "generate" not in session.backend(source).capabilities:
            raise HarmonyError(f"{source} cannot write.\nName another model.")
        self.model = find_checkpoint(session, source)
        if isinstance(self.model, ServedModel):
            check_thinking(source, self.model.sighting.abilities, thinking, (), writes=True)
        thinks = self.model.thinks and chat and thinking is not False
        self.generation = Generation((), limit or (_THINKING_TOKENS if thinks else usual), whole_turn=True)
        self._session, self._chat, self._thinking = session, chat, thinking
        # Unless a precision is named it is fp32 on any device: all the models must meet the same judge.
        named = session.config.model.precision
        precision = named if named in PRECISIONS else "fp32"
        # The configured max_length is for the scored model.
        self._settings = replace(session.config.model, precision=precision, max_length=None)

    @property
    def id(self) -> str:
        """A hash of all that what it writes depends on, besides the prompt."""
        precision = None if isinstance(self.model, ServedModel) else self._settings.precision
        return content_id(self.model.id, self.generation, self._chat, self._thinking, precision, PASS_VERSION)

    def prompt(self, item_id: str, text: str) -> Prompt:
        option = Option(text if self._chat else f"{text}\n\n", "", ((0, 1),))  # no distribution is wanted
        turns = () if self._chat else None
        return Prompt(item_id, (option,), turns, generation=self.generation, thinking=self._thinking)

    def write(
        self, prompts: Sequence[Prompt], stage: str, kept_with: str | None, *, private: bool
    ) -> list[ScoredItem]:
        """A response to each prompt. They are stored, and resumed, if there is a pass to be `kept_with`."""
        if kept_with is None:
            return [one for arrived in self._written(prompts, 0, stage, None, private) for one in arrived]
        store, identity = self._session.store, content_id(kept_with, self.id, prompts)
        record = Pass(identity, self.model.id, identity, stage, self.id, "{}", written_id=kept_with)
        with store.lock(f"pass-{identity}"):
            done = (passes.find_pass(store, identity) or record).items_done
            for arrived in self._written(prompts, done, stage, identity, private):
                passes.add_items(store, record, done, arrived)
                done += len(arrived)
        return passes.outputs(store, identity)

    def _written(
        self, prompts: Sequence[Prompt], done: int, stage: str, pass_id: str | None, private: bool
    ) -> Iterator[list[ScoredItem]]:
        """The responses from position `done` on, as many at a time as arrive together."""
        if done == len(prompts):
            return
        session, positions = self._session, range(done, len(prompts))
        with sending(session, self.model, pass_id, private=private) as model:
            job = jobs.Job(jobs.scores_only, model, self._settings, positions, prompts.__getitem__)
            with session.running(job) as arrivals:
                session.report(Progress(stage, done, len(prompts)))
                for arrival in arrivals:
                    outputs = [output for part in arrival for output in part.batch.items]
                    done += len(outputs)
                    session.report(Progress(stage, done, len(prompts)))
                    yield [
                        ScoredItem(
                            {},
                            None,
                            one.truncated,
                            response=one.response,
                            cut_off=one.cut_off,
                            failure=one.failure,
                        )
                        for one in outputs
                    ]
