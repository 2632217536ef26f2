import pytest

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
