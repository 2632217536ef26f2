"""Placing new items and documents: the subdomain, the weak spot and the expected score of each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from harmony_assets.benchmarks.columns.cells import folded
from harmony_assets.benchmarks.columns.layout import header_test
from harmony_assets.benchmarks.columns.reading import Reading, file_table, read_questions
from harmony_assets.benchmarks.columns.tags import tag_fields
from harmony_assets.benchmarks.columns.vocabulary import DOCUMENT
from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.options import ReadOptions
from harmony_assets.benchmarks.tags import choose_tags
from harmony_assets.errors import HarmonyError
from harmony_assets.method.arrays import Floats
from harmony_assets.method.placing import Texts, by_group
from harmony_assets.placing.landmarks import Landmarks
from harmony_assets.store.names import load_tags
from harmony_assets.store.results import load_items
from harmony_assets.tabular.decoding import decode, read_bytes
from harmony_assets.tabular.documents import is_json
from harmony_assets.tabular.formats import suffix
from harmony_assets.tabular.table import Table, plain
from harmony_assets.weak_spots.describe import GROUP_COLUMN
from harmony_assets.weak_spots.features import Features, Tag, fit_ridge

_PLAIN_TEXT = (".txt", ".text", ".md")


@dataclass(frozen=True)
class Placement:
    """Where one text falls. One that is `unfamiliar` falls nowhere, and has no expected score."""

    id: str
    subdomain: int | None = None
    subdomain_name: str | None = None
    weak_spot: str | None = None  # its name. Of several, the weakest
    spot: int | None = None  # its number
    expected_score: float | None = None
    unfamiliar: bool = False  # it is unlike anything in the benchmark
    same_as: str | None = None  # the id of the benchmark's item that has this very wording


class _Unanswered(ReadOptions):
    @property
    def needs_answers(self) -> bool:
        return False


def read_file(path: Path, options: ReadOptions) -> Reading:
    """A file's items or documents. Plain text has one on each line, and their ids are the lines' numbers."""
    if path.is_dir():
        raise HarmonyError(f"{path} is a folder.\nName one file, or use `harmony mix` for a training set.")
    options = _Unanswered(**vars(options))

    def is_header(cells: Sequence[str]) -> bool:
        return header_test(options)(cells) or any(plain(cell[:40]) in DOCUMENT for cell in cells)

    if suffix(path) in _PLAIN_TEXT and not (options.separator or options.header or options.question_column):
        content, notes = decode(read_bytes(path), path, options.encoding)
        lines = {
            str(number): line.strip() for number, line in enumerate(content.split("\n"), 1) if line.strip()
        }
        if (
            lines
            and not is_json(content)
            and not header_test(options)(next(iter(lines.values())).split("\t"))
        ):
            return replace(read_texts(lines), notes=(*notes, "Each line is one text."))
    return read_questions(file_table(path, options, is_header), options)


def read_rows(rows: Iterable[Mapping[str, Any]], options: ReadOptions) -> Reading:
    return read_questions(Table.of("The table", rows), _Unanswered(**vars(options)))


def read_texts(by_id: Mapping[str, str]) -> Reading:
    return Reading(tuple(Item(key, text, (), None) for key, text in by_id.items()), cells=({},) * len(by_id))


def place_items(landmarks: Landmarks, reading: Reading) -> list[Placement]:
    """Place each item. A group or a tag that the benchmark has too says more than the item's words do."""
    items, space = reading.items, landmarks.space
    texts, (known, tags) = space.read([item.text for item in items]), _tags(landmarks, reading)
    expected, unfamiliar = _expected(landmarks, known, texts, tags), space.resemblance(texts).unfamiliar
    homes = (
        by_group([dict(own).get(GROUP_COLUMN) for own in known], landmarks.labels)
        if landmarks.subdomains
        else {}
    )
    # Words place some easy items in a spot too, and a spot is where the model is weak.
    low = expected <= landmarks.scores.mean() - landmarks.material_spread
    inside = (landmarks.spot_boundaries.depths(texts) >= 0) & low[:, None]
    for at, (column, value) in _spots_that_are_tags(landmarks, known).items():
        told = np.array([column in dict(own) for own in tags])
        inside[told, at] = np.array([(column, value) in own for own in tags])[told]
    stored = load_items(landmarks.session.store, landmarks.pair.model, landmarks.pair.benchmark)
    twins = {item.key: at for at, item in reversed(list(enumerate(landmarks.items)))}
    placements = []
    for at, (item, guess) in enumerate(zip(items, landmarks.subdomains_of(texts), strict=True)):
        if (twin := twins.get(item.key)) is not None:
            number, score = stored[twin]["subdomain"], stored[twin]["expected_score"]
            spots = [spot for spot in landmarks.weak_spots if twin in spot.members]
        elif unfamiliar[at] and GROUP_COLUMN not in dict(tags[at]):
            placements.append(Placement(item.id, unfamiliar=True))
            continue
        else:
            number, score = homes.get(dict(tags[at]).get(GROUP_COLUMN), guess), expected[at]
            spots = [landmarks.weak_spots[index] for index in np.flatnonzero(inside[at])]
        placements.append(
            Placement(
                item.id,
                subdomain=number,
                subdomain_name=None if number is None else landmarks.subdomains[number].name,
                weak_spot=spots[0].name if spots else None,
                spot=spots[0].number if spots else None,
                expected_score=None if score is None else round(float(score), 4),
                same_as=None if twin is None else landmarks.items[twin].id,
            )
        )
    return placements


def _tags(landmarks: Landmarks, reading: Reading) -> tuple[list[list[Tag]], list[list[Tag]]]:
    """The tags of the benchmark's items and of the new ones, in one spelling, without any that it lacks."""
    own = load_tags(landmarks.session.store, landmarks.pair.benchmark)
    known = [_spelt(item, own.get(item.id, ())) for item in landmarks.items]
    offered, columns = (
        {tag for tags in known for tag in tags},
        {name for row in reading.cells for name in row},
    )
    shared = sorted(columns & {column for column, _ in offered})
    rows = [(item.id, cells) for item, cells in zip(reading.items, reading.cells, strict=True)]
    filled = [name for name in shared if any(cells.get(name) not in (None, "") for _, cells in rows)]
    given = choose_tags("The file", tag_fields("The file", rows, filled), reading.items).tags(reading.items)
    return known, [
        [tag for tag in _spelt(item, given.get(item.id, ())) if tag in offered] for item in reading.items
    ]


def _spelt(item: Item, tags: Sequence[Tag]) -> list[Tag]:
    group = [(GROUP_COLUMN, folded(item.group))] if item.group else []
    return [*group, *((plain(column), folded(value)) for column, value in tags)]


def _expected(
    landmarks: Landmarks, known: Sequence[Sequence[Tag]], texts: Texts, tags: Sequence[Sequence[Tag]]
) -> Floats:
    """Each text's expected score, from a regression on the words and on just the columns that the text has.

    A regression on other columns too would leave to them what the words could have told.
    """
    has = [frozenset(dict(own)) for own in tags]
    expected, wording = np.zeros(len(tags)), landmarks.space.wording
    for columns in set(has):
        features = Features(wording, [[tag for tag in own if tag[0] in columns] for own in known])
        weights, intercept = fit_ridge(features.matrix, landmarks.scores)
        matrix, _ = features.describe(texts.passages, [tags[owner] for owner in texts.owners])
        rows = np.array([own == columns for own in has])
        expected[rows] = texts.mean(matrix @ weights + intercept)[rows]
    return expected.clip(0, 1)


def _spots_that_are_tags(landmarks: Landmarks, known: Sequence[Sequence[Tag]]) -> dict[int, Tag]:
    """By their place among the weak spots, those that are simply the items with one tag."""
    return {
        at: tag
        for at, spot in enumerate(landmarks.weak_spots)
        for tag in known[spot.members[0]]
        if np.array_equal(np.flatnonzero([tag in own for own in known]), spot.members)
    }
