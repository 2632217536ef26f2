import random
from dataclasses import replace
from itertools import combinations

import pytest

from harmony_assets.benchmarks.common_items import common_items, item_numbers
from harmony_assets.benchmarks.items import Item


def numbered(items):
    return [replace(item, id=str(at)) for at, item in enumerate(items)]


@pytest.mark.parametrize("seed", range(20))
def test_unedited_items_are_found_wherever_they_move(seed):
    draw = random.Random(seed)
    ours = [Item("", f"Question {draw.randrange(25)}?", ("yes", "no"), 0) for _ in range(30)]
    kept = draw.sample(ours, 15)
    edits = [{"answer": 1}, {"choices": ("no", "yes")}, {"passage": "New."}, {"question": "Another?"}]
    theirs = kept + [replace(item, **draw.choice(edits)) for item in draw.sample(ours, 10)]
    draw.shuffle(theirs)
    pairs = common_items(numbered(ours), numbered(theirs), logged=False)
    assert len({at for at, _ in pairs}) == len({at for _, at in pairs}) == len(pairs) == 15
    assert all(ours[first] == theirs[second] for first, second in pairs)


def test_items_without_text_are_known_only_by_their_ids():
    ours, theirs = ([Item(name, "", (), None) for name in names] for names in ("abc", "dcb"))
    assert common_items(ours, theirs, logged=True) == [(1, 2), (2, 1)]


@pytest.mark.parametrize("seed", range(10))
def test_numbers_across_many_sets_pair_the_items_that_any_two_have_in_common(seed):
    draw = random.Random(seed)
    sets = [  # an id is only a position, and a key may be corrected
        [
            Item(str(at), f"Question {n}?", ("a", "b"), int(draw.random() < 0.1))
            for at, n in enumerate(draw.sample(range(30), 20))
        ]
        for _ in range(4)
    ]
    for (ours, own), (theirs, other) in combinations(
        zip(sets, item_numbers(sets, logged=False), strict=True), 2
    ):
        paired = [(at, other.index(number)) for at, number in enumerate(own) if number in other]
        assert paired == common_items(ours, theirs, logged=False) != []
