"""The sweep behind `harmony study`: every model on every benchmark, then the imports and validations."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from harmony_assets.errors import HarmonyError
from harmony_assets.importers.importing import ImportRequest, import_logs
from harmony_assets.importers.options import LogOptions
from harmony_assets.importers.reading import read_logs
from harmony_assets.pipeline.benchmarks import add_benchmark, find_spec, slug_of
from harmony_assets.pipeline.models import add_model, folder_model, known_name
from harmony_assets.pipeline.plan import Pair, plan_pair
from harmony_assets.pipeline.request import refuse_if_imported
from harmony_assets.pipeline.session import Progress, Session
from harmony_assets.settings.sections import StudySettings, Validated, WatchedLogs
from harmony_assets.store import bulk, names
from harmony_assets.store.files import DiskFullError, is_disk_full
from harmony_assets.store.passes import find_import
from harmony_assets.studies.validation.compute import validate_pair
from harmony_assets.weak_spots.stage import is_current

Score = Callable[[Sequence[Pair]], Mapping[Pair, HarmonyError]]  # returns the failures


@dataclass
class Sweep:
    """One run through a `[study]` table. What fails is skipped, and recorded in `problems`."""

    session: Session
    settings: StudySettings
    folder: Path  # where relative paths start
    on_skip: Callable[[str, str], None] = lambda part, reason: None
    problems: dict[str, str] = field(default_factory=dict)  # why each part was skipped
    notes: list[str] = field(default_factory=list)  # what an import decided on the person's behalf

    def survey(self) -> dict[str, dict[str, bool]]:
        """By model and benchmark, whether the pair is done. No weights are downloaded or loaded."""
        slugs = []
        for text in self.settings.benchmarks:
            with self.skipping(text):
                slugs.append(slug_of(self.session, find_spec(self.session, text, self.folder)))
        return {model: self._done(model, slugs) for model in dict.fromkeys(self.settings.models)}

    def run(self, score: Score) -> None:
        """Score, import and validate all that is not done.

        It goes model by model, so that each is loaded once.
        """
        slugs = {}
        for text in dict.fromkeys(self.settings.benchmarks):
            self.session.report(Progress("reading the benchmark", pair=text))
            with self.skipping(text):
                slugs[text] = add_benchmark(self.session, text, relative_to=self.folder)
        waiting = list(dict.fromkeys(self.settings.validations))
        for model in dict.fromkeys(self.settings.models):
            with self.skipping(model):
                self._score_model(model, slugs, waiting, score)
        for logs in self.settings.logs:
            with self.skipping(logs.path):
                self._import(logs, score)
        for wanted in waiting:
            self._validate(wanted, score)

    @contextmanager
    def skipping(self, part: str) -> Iterator[None]:
        """Record an error as a problem of `part`, and go on.

        A full disk is raised: it would stop every part.
        """
        try:
            yield
        except Exception as error:
            self.session.lease.release(error)
            if isinstance(error, DiskFullError) or is_disk_full(error, self.session.workspace.home):
                raise
            known = isinstance(error, HarmonyError)
            self._skip(part, str(error) if known else f"{type(error).__name__}: {error}")

    def _skip(self, part: str, reason: str) -> None:
        self.problems[part] = reason
        self.on_skip(part, reason)

    def _score_model(
        self, model: str, slugs: Mapping[str, str], waiting: list[Validated], score: Score
    ) -> None:
        """Score a model on each benchmark, and validate those of its pairs that are `waiting`."""
        if all(self._done(model, list(slugs.values())).values()):
            return  # before its weights are looked for: they may have been deleted to make room
        self.session.report(Progress("getting the model", pair=model))
        name, previous = add_model(self.session, self._located(model)), None
        for text, slug in slugs.items():
            pair = Pair(name, slug)
            with self.skipping(str(pair)):
                refuse_if_imported(self.session, pair)
                for error in score([pair]).values():
                    raise error
            if (reason := self.problems.get(str(pair))) and reason == previous:
                raise HarmonyError(
                    f"{reason}\nIt failed twice in this way, so its other pairs were not tried."
                )
            previous = reason
            # Now, while the pair's arrays are the newest in the cache.
            if not reason and (wanted := Validated(model=model, benchmark=text)) in waiting:
                waiting.remove(wanted)
                self._validate(wanted, score)

    def _done(self, model: str, slugs: Sequence[str]) -> dict[str, bool]:
        """By benchmark, whether the model's result is current.

        A hub id means the weights that it meant when it was scored. A folder means what is in it now.
        """
        session, source, done = self.session, self._located(model), dict.fromkeys(slugs, False)
        stored, scored = names.models(session.store), bulk.harmonies(session.store)
        name, before = None, dict(session.models)
        with suppress(HarmonyError):
            name = known_name(session, source)
            if name is not None:
                session.models[name] = (
                    folder_model(session, source) if Path(source).is_dir() else stored[name]
                )
        for slug in slugs if name in session.models else ():
            if name and (name, slug) in scored and not find_import(session.store, name, slug):
                with suppress(HarmonyError):
                    done[slug] = is_current(session, plan_pair(session, Pair(name, slug)))
        session.models = before
        return done

    def _import(self, logs: WatchedLogs, score: Score) -> None:
        self.session.report(Progress("reading the logs", pair=logs.path))
        request = ImportRequest(
            benchmark=logs.benchmark,
            subdomains_from=logs.subdomains_from and self._located(logs.subdomains_from),
            subdomains=logs.subdomains,
            private=logs.private,
        )
        read = read_logs(Path(logs.path), LogOptions.among(logs.model_dump()))
        imported = import_logs(self.session, read, request)
        self.notes += imported.notes
        for pair, error in score([*imported.pairs, *imported.affected]).items():
            self._skip(str(pair), str(error))

    def _validate(self, wanted: Validated, score: Score) -> None:
        with self.skipping(f"the validation of {wanted.model} on {wanted.benchmark}"):
            slug = add_benchmark(self.session, wanted.benchmark, relative_to=self.folder)
            pair = Pair(add_model(self.session, self._located(wanted.model)), slug)
            for error in score([pair]).values():
                raise error
            self.session.report(Progress("validating", pair=str(pair)))
            validate_pair(self.session, pair)

    def _located(self, model: str) -> str:
        """The model's folder if it lies beside the study's file, and otherwise its name as given."""
        beside = self.folder / model
        return str(beside) if model and beside.is_dir() else model
