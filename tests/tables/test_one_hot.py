import numpy as np
import pandas as pd
import pytest

from viashap.tables.encoder import Encoder
from viashap.tables.table import as_table


def people(rows=2000):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "has_card": rng.random(rows) < 0.3,
            "has_loan": (rng.random(rows) < 0.2).astype(int),
            "share": rng.random(rows),
            "home": rng.choice(["own", "rent", "boat"], rows, p=[0.6, 0.39, 0.01]),
            "job": rng.choice(list("abcd"), rows),
        }
    )


def found(X):
    encoder = Encoder.fit(as_table(X), np.ones(len(X)))
    assert Encoder.from_dict(encoder.to_dict()).one_hot == encoder.one_hot
    return {(frozenset(encoder.names[p] for p in each.columns), each.may_be_empty) for each in encoder.one_hot}


@pytest.mark.parametrize("dtype", [bool, int, float])
@pytest.mark.parametrize("drop_first", [False, True])
@pytest.mark.parametrize("shuffled", [False, True])
def test_dummies_are_found_and_independent_flags_are_not(dtype, drop_first, shuffled):
    X = pd.get_dummies(people(), dtype=dtype, drop_first=drop_first)
    if shuffled:
        X = X.sample(frac=1, axis=1, random_state=1)
    assert found(X) == {(frozenset(X.filter(like=stem)), drop_first) for stem in ("home_", "job_")}


def test_an_array_needs_no_names():
    X = pd.get_dummies(people(), dtype=float).to_numpy()
    assert found(X) == {(frozenset({"x3", "x4", "x5"}), False), (frozenset({"x6", "x7", "x8", "x9"}), False)}
