import numpy as np
import pandas as pd

from viashap import Scorecard, ViaShapRegressor


def pairs_of(X, y, most):
    card = ViaShapRegressor(Scorecard(pairs=most, bins=8), random_state=0).fit(X, y).scorecard().to_frame()
    return set(card.dropna(subset="other_column")[["column", "other_column"]].itertuples(index=False, name=None))


def flags(seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.choice([-1, 1], (400, 20))).add_prefix("x"), rng.normal(size=400)


def test_a_faint_pair_of_strong_columns_beats_the_luck_of_idle_ones():
    """Its z is about 4, and the luckiest of the other 189 pairs has about 3."""
    found = [pairs_of(X, X.x0 + X.x1 + 0.2 * X.x0 * X.x1 + noise, 1) for X, noise in map(flags, range(6))]
    assert found.count({("x0", "x1")}) >= 4
    assert all(pairs <= {("x0", "x1")} for pairs in found)


def test_two_columns_that_do_nothing_alone_still_earn_a_table():
    X, noise = flags(0)
    assert pairs_of(X, X.x0 + X.x1 + 0.4 * X.x5 * X.x6 + noise, 1) == {("x5", "x6")}
