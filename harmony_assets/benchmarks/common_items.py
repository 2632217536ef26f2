"""The items that two results have in common, when a benchmark grew or was edited between them."""

from collections import defaultdict, deque
from collections.abc import Sequence

from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.matching import LoggedItem, key_agrees, same_question


def common_items(ours: Sequence[Item], theirs: Sequence[Item], *, logged: bool) -> list[tuple[int, int]]:
    """The two positions of each item that both have, in our order.

    An item is known by its wording and its answer, since an id may be only a position, which a new row
    shifts. `logged` items may lack either, and are also known by their ids.
    """
    places = {item.id: at for at, item in enumerate(theirs)}
    matched = {
        at: place
        for at, item in enumerate(ours)
        if (place := places.get(item.id)) is not None
        and (_content(item) == _content(theirs[place]) or (logged and _alike(item, theirs[place])))
    }
    free: dict[object, deque[int]] = defaultdict(deque)
    for place in sorted(set(range(len(theirs))) - set(matched.values())):
        free[_content(theirs[place])].append(place)
    for at, item in enumerate(ours):
        if at not in matched and item.question and free[_content(item)]:
            matched[at] = free[_content(item)].popleft()
    return sorted(matched.items())


def _content(item: Item) -> object:
    return item.passage, item.question, item.choices, item.answer, item.accepted


def _alike(item: Item, other: Item) -> bool:
    """Whether two items agree on all that both record. One log may say more of an item than another."""
    row = LoggedItem(
        id=other.id, scores={"": 0}, question=other.question, answer=other.answer, accepted=other.accepted
    )
    worded = item.question and other.question
    return (not worded or same_question(item, row)) and key_agrees(item, row) is not False


def item_numbers(item_sets: Sequence[Sequence[Item]], *, logged: bool) -> list[list[int]]:
    """A number for each item of each set, which items that `common_items` matches have in common."""
    known: list[Item] = []
    numbered = []
    for items in item_sets:
        numbers = dict(common_items(items, known, logged=logged)) if known else {}
        for at, item in enumerate(items):
            if at not in numbers:
                numbers[at] = len(known)
                known.append(item)
        numbered.append([numbers[at] for at in range(len(items))])
    return numbered
