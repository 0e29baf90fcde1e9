import pytest

from tests.monitoring.loans import applicants
from viashap import Exact, ViaShapClassifier


@pytest.fixture(scope="session")
def model():
    X, y = applicants(3000, seed=0)
    return ViaShapClassifier(Exact(members=2, effort="quick"), max_epochs=4, random_state=0).fit(X, y)


@pytest.fixture(scope="session")
def card():
    X, y = applicants(3000, seed=0)
    return ViaShapClassifier("scorecard", random_state=0).fit(X[["debt", "home", "arrears"]], y)
