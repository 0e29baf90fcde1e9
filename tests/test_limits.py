"""Each limit refuses before the work that it guards, and says what to do."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from tests.estimators.tiny import classifier, regressor
from viashap import limits


def zeros(*shape):
    return np.broadcast_to(0.0, shape)


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, scipy.sparse.csr_array])
def test_too_many_columns(container):
    with pytest.raises(ValueError, match=r"10,001 columns, and the limit is 10,000\. Pass text columns as they are"):
        regressor().fit(container(zeros(2, limits.MAX_COLUMNS + 1)), [0, 1])


def test_a_sparse_matrix_too_large_to_make_dense():
    with pytest.raises(ValueError, match=r"500,000,000 cells are made dense\. Pass the columns before one-hot"):
        regressor().fit(scipy.sparse.coo_array((10**8, 1000)), zeros(10**8))


@pytest.mark.parametrize("classes", [limits.MAX_OUTPUTS + 1, 100_000])
def test_too_many_classes(classes):
    with pytest.raises(ValueError, match=rf"{classes:,} classes, and the limit is 1,000\. Merge rare classes"):
        classifier().fit(zeros(classes, 1), np.arange(classes))


def test_too_many_targets():
    with pytest.raises(ValueError, match=r"1,001 targets, and the limit is 1,000\. Fit several models"):
        regressor().fit(zeros(2, 1), zeros(2, limits.MAX_OUTPUTS + 1))


def test_too_many_values_for_a_learned_backbone():
    with pytest.raises(ValueError, match=r"limit of a learned backbone is 250,000\. Use backbone='exact'"):
        classifier("kan").fit(zeros(200, 3000), np.arange(200) % 100)


def test_an_explanation_too_large_to_hold():
    model = regressor(max_epochs=1).fit(np.eye(10), np.arange(10))
    for explain, rows in ((model.explain, 10**9), (model.explain_interactions, 10**8)):
        with pytest.raises(ValueError, match="Explain fewer rows at a time"):
            explain(zeros(rows, 10))


@pytest.mark.parametrize(("backbone", "limit"), [("exact", "MAX_LEVELS"), ("mlp", "MAX_COMMON_LEVELS")])
def test_levels_past_the_limit_are_pooled_and_the_commonest_kept(backbone, limit, monkeypatch):
    monkeypatch.setattr(f"viashap.tables.levels.{limit}", 100)
    levels = [f"town {number}" for number in range(101)]
    X = pd.DataFrame({"town": levels * 5 + levels[1:]})
    with pytest.warns(UserWarning, match="'town' has 101 different values.*100 commonest are kept"):
        model = regressor(backbone, max_epochs=1).fit(X, np.arange(len(X)) % 101)
    with pytest.warns(UserWarning, match="too rare.*1 in 'town'"):
        assert np.flatnonzero(model.explain({"town": levels}, reference="baseline").values == 0).tolist() == [0]


def test_the_docs_state_every_limit():
    page = (Path(__file__).parents[1] / "docs" / "limits.md").read_text(encoding="utf-8")
    stated = sorted(int(number.replace(",", "")) for number in re.findall(r"^\|[^|]+\| ([\d,]+) \|", page, re.M))
    assert stated == sorted(value for name, value in vars(limits).items() if name.startswith(("MAX_", "MIN_")))
