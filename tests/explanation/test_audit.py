import numpy as np
import pandas as pd
import pytest

from viashap.explanation.audit import audit_values

X = np.random.default_rng(0).normal(size=(20, 8))
# A product's worth is shared equally by its factors.
TRUTH = X + np.where(np.arange(8) < 3, X[:, :3].prod(1, keepdims=True), 0)


def game_of(rows):
    x = X[rows]
    return lambda present: present @ x.T + 3 * present[:, :3].all(1)[:, None] * x[:, :3].prod(1)


def test_enumerates_where_it_can_afford_to():
    audit = audit_values(game_of, TRUTH, max_coalitions=256)
    np.testing.assert_allclose(audit.truth, TRUTH, atol=1e-12)
    assert audit.passed and audit.converged and audit.method == "enumeration"
    assert str(audit).startswith("Passed") and "all 256 coalitions" in str(audit)


def test_samples_where_it_cannot():
    audit = audit_values(game_of, TRUTH, max_coalitions=255, tolerance=0.2, rows_at_once=3)
    assert audit.method == "KernelSHAP" and audit.n_coalitions == 254 and "and it converged" in str(audit)
    assert (np.abs(audit.truth - TRUTH) < 5 * audit.std_errors).all()


def test_fails_values_that_add_up_but_are_wrong():
    audit = audit_values(game_of, TRUTH[:, ::-1], max_coalitions=256)
    assert not audit.passed and str(audit).startswith("Failed")


def test_fails_values_of_the_right_direction_and_the_wrong_size():
    audit = audit_values(game_of, TRUTH / 2, max_coalitions=256)
    assert audit.cosine.min() > 0.999 and not audit.passed


def test_names_the_worst_rows():
    values = TRUTH.copy()
    values[[4, 11], :2] += [[1, -1], [9, -9]]
    audit = audit_values(game_of, values, max_coalitions=256, index=pd.Index(list("abcdefghijklmnopqrst")))
    assert audit.worst(2).largest_error.round(9).to_dict() == {"l": 9, "e": 1}
    assert "18 of 20 rows are close" in str(audit) and "Worst rows: l, e" in str(audit)


@pytest.mark.parametrize(("offset", "verdict"), [(0, "Undecided"), (30, "Failed")])
def test_noise_in_the_truth_excuses_only_what_it_can_explain(offset, verdict):
    weights = np.linspace(0, 1, 16)

    def parity(rows):
        return lambda present: (present @ weights + (-1.0) ** present[:, :15].sum(1))[:, None]

    values = np.tile(weights - (np.arange(16) < 15) * 2 / 15 + offset * (-1) ** np.arange(16), (30, 1))
    audit = audit_values(parity, values, max_coalitions=400, rows_at_once=1)
    assert not audit.passed and not audit.converged
    assert str(audit).startswith(verdict) and "raise max_coalitions" in str(audit)


def test_plots_on_the_axes_given():
    from matplotlib.figure import Figure

    ax = Figure().subplots()
    assert audit_values(game_of, TRUTH, max_coalitions=256).plot(ax) is ax and ax.has_data()
