from dataclasses import replace

import numpy as np

from viashap.tables.encoder import Encoder
from viashap.tables.expansions.level_scores import LevelScores
from viashap.tables.table import as_table

OLD = as_table({"plan": ["pro", "basic"] * 20, "debt": np.linspace(0, 1, 40)})
PLANS = ["pro", *["gold"] * 5, *["amber"] * 6, *["rare"] * 4, *["ann@mail.example"] * 5, *["PRO"] * 5]
NEW = as_table({"plan": PLANS, "debt": [1e30, *np.linspace(0.5, 2, 25)]})


def fitted():
    scores = LevelScores(0, np.arange(4, dtype=np.float32)[:, None])
    return replace(Encoder.fit(OLD, np.ones(40)), expansions=(scores,))


def test_common_new_levels_follow_the_known_ones_and_start_as_absent():
    wider = fitted().widened(NEW)
    assert wider.columns[0].levels == ("basic", "pro", "amber", "gold")
    assert wider.expansions[0].check(wider.columns[0])
    np.testing.assert_array_equal(wider.expand(wider.read(OLD)), fitted().expand(fitted().read(OLD)))
    np.testing.assert_array_equal(wider.expand(wider.read(NEW))[:, 2], fitted().expand(fitted().read(NEW))[:, 2])
    assert fitted().widened(NEW, frozen=[0]).columns[0] == fitted().columns[0]
    assert fitted().widened(NEW, most_levels=3).columns[0].levels[2:] == ("amber",)


def test_a_range_grows_but_not_to_a_wild_cell():
    debt = fitted().widened(NEW).columns[1]
    assert (debt.low, debt.centre, debt.ends) == (0, fitted().columns[1].centre, (0, 1e30))
    assert 2 <= debt.high < 4
