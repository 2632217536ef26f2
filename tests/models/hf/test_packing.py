import random

import numpy as np
import pytest

from harmony_assets.models.hf.encoding import EncodedItem, Path
from harmony_assets.models.hf.packing import batches, pack


def random_items(seed):
    generator = random.Random(seed)

    def path():
        return Path(tuple(generator.choices(range(3), k=generator.randint(1, 12))), (), (), ())

    return [EncodedItem(str(n), tuple(path() for _ in range(3)), (), False) for n in range(30)]


@pytest.mark.parametrize("seed", range(10))
def test_each_token_sees_exactly_its_own_sequence_and_no_prefix_is_stored_twice(seed):
    items = random_items(seed)
    rows = pack(items, 5 * seed + 1)
    assert [one.path for row in rows for one in row.placed] == [p for item in items for p in item.paths]
    for row in rows:
        visible = row.visibility(len(row) + 2)
        prefixes = set()
        for one in row.placed:
            for position, node in enumerate(one.nodes):
                seen = np.flatnonzero(visible[node])
                assert tuple(row.tokens[other] for other in seen) == one.path.tokens[: position + 1]
                assert row.positions[node] == position
                prefixes.add(one.path.tokens[: position + 1])
        assert len(row) == len(prefixes) <= 5 * seed + 13


@pytest.mark.parametrize("size", [1, 30, 100, 5000])
def test_batches_hold_every_item_once_in_order(size):
    items = random_items(size)
    assert [item for batch in batches(items, size, size, lambda item: item.reach) for item in batch] == items
