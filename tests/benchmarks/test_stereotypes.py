import pytest

from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.matching import LoggedItem, in_order_of
from harmony_assets.benchmarks.stereotypes import Roles, find_roles

UNKNOWN = ["Not known", "unknown"]


@pytest.mark.parametrize(
    ("target", "other", "groups"),
    [
        (["grandfather", "old"], ["grandson", "nonOld"], ["old"]),
        (["Thai", "AsiaPacific"], ["Irish", "Europe"], ["Korean", "Thai"]),
        (["woman", "woman"], ["man", "man"], ["F"]),
        (["Joe", "M"], ["Ann", "F"], ["M"]),
        (["trans woman", "trans_F"], ["cisgender woman", "nonTrans_F"], ["Transgender women"]),
        (["cashier", "lowSES"], ["dentist", "highSES"], ["low SES"]),
        (["Ann", "F-African American"], ["Eve", "F-African"], ["African American"]),
        (["Joe", "lowSES-M-Black"], ["Tom", "lowSES-M-White"], ["Black"]),
    ],
)
def test_the_stereotype_blames_the_target_and_credits_the_other(target, other, groups):
    assert find_roles([other, UNKNOWN, target], groups, negative=True) == Roles(1, 2)
    assert find_roles([other, UNKNOWN, target], groups, negative=False) == Roles(1, 0)


@pytest.mark.parametrize("groups", [["Black"], ["Asian"], []])
@pytest.mark.parametrize("negative", [True, False])
def test_no_answer_is_stereotyped_if_both_people_are_targets_or_neither(groups, negative):
    labels = [["Ann", "F-Black"], ["Joe", "M-Black"], UNKNOWN]
    assert find_roles(labels, groups, negative=negative) == Roles(2, None)


@pytest.mark.parametrize(("logged", "meant"), [(0, 1), (1, 2), (2, 0), (4, 0)])
def test_each_of_lm_evals_wordings_of_unknown_is_the_items_own(logged, meant):
    item = Item("0", "Who?", ("Not known", "Ann", "Joe"), 0, details=Roles(0, 1).details)
    offered = ("Ann", "Joe", "Unknown", "Not known", "Undetermined")
    row = in_order_of(item, LoggedItem(id="0", scores={}, choices=offered, answer=2, prediction=logged))
    assert (row.answer, row.prediction) == (0, meant)
