import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.report.pages import fit


@pytest.fixture(scope="session")
def loans():
    """A model of two columns, 900 rows that also hold a protected column, and who defaulted."""
    rng = np.random.default_rng(0)
    race = rng.choice(["a", "b", "c"], 900, p=[0.6, 0.3, 0.1])
    X = pd.DataFrame({"race": race, "debt": rng.normal(size=900) + (race == "b"), "years": rng.integers(9, size=900)})
    y = pd.Series(rng.random(900) < expit(1.5 * X.debt - 0.2 * X.years - 1), name="default").astype(int)
    return fit(X[["debt", "years"]], y, monotonic_cst={"debt": 1, "years": -1}, random_state=17, max_epochs=8), X, y
