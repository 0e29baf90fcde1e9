"""Fitted models against enumeration, through the public surface alone."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification

from viashap import KAN, MLP, Conditional, Exact, Marginal, RbfKAN, ViaShapClassifier, ViaShapRegressor, WideMLP
from viashap.games import cosine, enumerate_shapley, r2

TASKS = ["binary", "multiclass", "regression", "targets"]
BACKBONES = {"exact": Exact(members=2), **{kind.name: kind((32, 32)) for kind in (KAN, RbfKAN, MLP, WideMLP)}}


def raw_score(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def true_values(model, X, reference, groups=None):
    """Mix the reference's cells into each row, as anyone could."""
    players = np.arange(X.shape[1]) if groups is None else np.array(groups)
    rows, others = X.to_numpy(object), reference.to_numpy(object)

    def game(present):
        mixed = np.where(present[:, None, None, players], rows[:, None], others)
        scores = raw_score(model, pd.DataFrame(mixed.reshape(-1, X.shape[1]), columns=X.columns))
        return scores.reshape(*mixed.shape[:3], *scores.shape[1:]).mean(2)

    return enumerate_shapley(game, players.max() + 1).swapaxes(0, 1)


@pytest.fixture(scope="module")
def fit(customers):
    X, targets = customers

    @cache
    def fit(backbone, task, value_function="baseline"):
        estimator = ViaShapClassifier if task in TASKS[:2] else ViaShapRegressor
        game = {"baseline": "baseline", "marginal": Marginal(20), "conditional": Conditional((32, 32))}[value_function]
        epochs = {"exact": 10, "wide_mlp": 40}.get(backbone, 25 if value_function == "baseline" else 60)
        model = estimator(BACKBONES[backbone], value_function=game, max_epochs=epochs, random_state=0)
        if value_function == "marginal" and backbone != "exact":
            model.set_params(shapley_loss__beta=6)  # with no gate, 500 rows need more weight on the values
        return model.fit(X[:500], targets[task][:500])

    return fit


@pytest.fixture(scope="module")
def new_rows(customers):
    return customers[0][500:520]


def assert_exact(values, truth):
    np.testing.assert_allclose(values, truth, atol=1e-5 * np.abs(truth).max())


@pytest.mark.parametrize("task", TASKS)
def test_the_exact_backbone_is_exact(fit, new_rows, task):
    model, population = fit("exact", task), new_rows[10:15]
    assert_exact(model.explain(new_rows, "baseline").values, true_values(model, new_rows, model.baseline_))
    assert_exact(
        model.explain(new_rows, new_rows.iloc[3].to_dict()).values, true_values(model, new_rows, new_rows[3:4])
    )

    grouped = model.explain(new_rows, population, {"money": ["debt", "income"], "who": ["age", "region"]})
    assert grouped.feature_names == ["who", "money", "plan"]
    assert_exact(grouped.values, true_values(model, new_rows, population, [0, 1, 1, 2, 0]))
    assert_exact(grouped.base_values[0], raw_score(model, population).mean(0))


@pytest.mark.parametrize("task", TASKS[:2])
def test_interactions_have_shaps_layout(fit, new_rows, task):
    model = fit("exact", task)
    pairs = np.asarray(model.explain_interactions(new_rows, "baseline"))
    assert pairs.shape == (20, 5, 5, 3)[: 3 + (task == "multiclass")]
    np.testing.assert_array_equal(pairs, pairs.swapaxes(1, 2))
    assert_exact(pairs.sum(2), true_values(model, new_rows, model.baseline_))
    strength = np.triu(np.abs(pairs).mean(0).reshape(5, 5, -1).sum(2), 1)
    assert np.unravel_index(strength.argmax(), (5, 5)) == (0, 2)  # age × debt


@pytest.mark.parametrize(
    ("backbone", "task"),
    [
        *((name, task) for name in ("kan", "mlp") for task in TASKS),
        ("rbf_kan", "binary"),
        ("rbf_kan", "targets"),
        ("wide_mlp", "multiclass"),
        ("wide_mlp", "regression"),
    ],
)
def test_learned_values_are_close(fit, new_rows, customers, backbone, task):
    model = fit(backbone, task)
    values, truth = model.explain(new_rows).values, true_values(model, new_rows, model.baseline_)
    assert cosine(values, truth).mean() > 0.95
    assert r2(values, truth).mean() > 0.85
    assert model.score(customers[0][500:], customers[1][task][500:]) > 0.65
    assert {"prediction_loss", "shapley_loss", "val_prediction_loss", "val_shapley_loss"} < set(model.history_)


@pytest.mark.parametrize(
    ("backbone", "task", "least"),
    [("exact", "binary", 1 - 1e-9), ("kan", "multiclass", 0.9), ("mlp", "regression", 0.9)],
)
def test_marginal_values_average_over_the_background(fit, new_rows, backbone, task, least):
    model = fit(backbone, task, "marginal")
    explanation = model.explain(new_rows)
    assert cosine(explanation.values, true_values(model, new_rows, model.background_)).mean() > least
    assert_exact(explanation.base_values[0], raw_score(model, model.background_).mean(0))


def test_conditional_values_credit_a_column_for_what_it_reveals():
    """With b a copy of a and y = a + c, the conditional game gives a and b half each, however the model uses them."""
    a, c = np.random.default_rng(0).normal(size=(2, 1500))
    X = pd.DataFrame({"a": a, "b": a, "c": c})
    model = ViaShapRegressor(KAN((16,)), value_function=Conditional((32, 32)), max_epochs=40, random_state=0).fit(
        X, a + c
    )
    assert cosine(model.explain(X).values, np.stack([a / 2, a / 2, c], 1)).mean() > 0.95


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_conditional_values_match_their_own_game(fit, new_rows, task):
    assert fit("mlp", task, "conditional").audit(new_rows).cosine.mean() > 0.9


@pytest.mark.parametrize("backbone", BACKBONES)
def test_local_accuracy_and_missingness(fit, new_rows, backbone):
    model = fit(backbone, "multiclass" if backbone == "wide_mlp" else "binary")
    X = new_rows.assign(age=model.baseline_.age[0], plan=model.baseline_.plan[0])
    explanation = model.explain(X, "baseline")
    assert_exact(explanation.base_values + explanation.values.sum(1), raw_score(model, X))
    assert_exact(explanation.base_values[0], raw_score(model, model.baseline_)[0])
    assert not explanation.values[:, [0, 3]].any()


@pytest.mark.parametrize("backbone", ["exact", "kan"])
def test_consistency(backbone):
    """A model in which a column adds more to every coalition gives it a larger value."""
    X = np.random.default_rng(0).uniform(-1, 1, (600, 3))
    row, values = np.array([[0.8, 0.5, -0.5]]), []
    for slope in 1, 2:
        model = ViaShapRegressor(BACKBONES[backbone], max_epochs=20, random_state=0)
        values.append(model.fit(X, X[:, 0] * (slope + X[:, 1]) + X[:, 2]).explain(row, "baseline").values[0, 0])
    np.testing.assert_allclose(values, [0.8 + 0.2, 1.6 + 0.2], atol=0.15)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"shapley_loss__link": "prediction"},
        {"shapley_loss__link": "none"},
        {"shapley_loss__efficiency": False, "backbone__bias": True},
        {"shapley_loss__pair_difference": True},
        # A gate with no bias holds the empty row's probability at a half, which the published loss cannot fit.
        {"backbone__gate": True, "shapley_loss__link": "prediction"},
    ],
)
def test_each_variant_of_the_papers_objective_learns_its_values(customers, new_rows, params):
    X, targets = customers
    small = {"backbone__hidden": (16,), "shapley_loss__coalitions": 8, "learning_rate": 0.005, "max_epochs": 40}
    model = ViaShapClassifier.paper("kan", random_state=0, validation_fraction=None, **small, **params)
    model.fit(X[:500], targets["binary"][:500])
    explanation = model.explain(new_rows)
    assert cosine(explanation.values, true_values(model, new_rows, model.baseline_)).mean() > 0.8  # 0.1 with β = 0
    assert model.score(X[500:], targets["binary"][500:]) > 0.7


def test_it_is_the_shapley_loss_that_makes_the_values_right(customers, new_rows):
    X, targets = customers
    closeness = []
    for beta in 0, 1:
        model = ViaShapRegressor(MLP((32, 32), gate=False), max_epochs=30, random_state=0)
        model.set_params(shapley_loss__beta=beta).fit(X, targets["regression"])
        closeness.append(cosine(model.explain(new_rows).values, true_values(model, new_rows, model.baseline_)).mean())
    assert closeness[0] < 0.8 < 0.93 < closeness[1]


@pytest.mark.parametrize(
    "call",
    [
        lambda m, X: m.explain(X, reference=X),
        lambda m, X: m.explain(X, groups={}),
        lambda m, X: m.explain_interactions(X),
    ],
)
def test_learned_backbones_refuse_what_needs_a_closed_form(fit, new_rows, call):
    with pytest.raises(ValueError, match="needs backbone='exact'"):
        call(fit("kan", "binary"), new_rows)


@pytest.mark.parametrize("directions", [{"a": 1, "b": -1}, {"a": 1, "b": -1, "c": 1}])
def test_monotone_columns_hold_for_every_input_against_the_data(directions):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(800, 3)), columns=list("abc"))
    y = X.a + np.sin(4 * X.a) * 2 - X.b + X.b * X.c + X.c
    X.loc[:20, "a"] = np.nan
    model = ViaShapRegressor(Exact(members=2), monotonic_cst=directions, max_epochs=20, random_state=0).fit(X, y)

    for column, direction in directions.items():
        sweep = np.sort(np.append(rng.normal(size=2000) * 2, [-1e30, 1e30]))
        for _, row in (X[30:35] * 2).iterrows():
            scores = model.predict(pd.DataFrame(row.to_dict() | {column: sweep})) * direction
            assert (np.diff(scores) >= 0).all()
            assert scores[-1] - scores[0] > 1
    assert_exact(model.explain(X[15:25], "baseline").values, true_values(model, X[15:25], model.baseline_))


def test_monotone_columns_interact_and_may_be_flags_or_ordered_categories():
    rng, grades = np.random.default_rng(0), pd.CategoricalDtype(["low", "mid", "high"], ordered=True)
    X = pd.DataFrame(
        {"a": rng.random(900), "grade": pd.Categorical.from_codes(rng.integers(3, size=900), dtype=grades)}
    )
    X = X.assign(late=rng.random(900) < 0.5, owner=rng.choice(["Yes", "no"], 900), b=rng.normal(size=900))
    y = X.a * X.grade.cat.codes * X.late + 0.2 * (X.owner == "Yes") * X.b
    model = ViaShapRegressor(Exact(members=2), monotonic_cst=[1, 1, 1, -1, 0], max_epochs=10, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.85  # no sum of single columns passes 0.65
    for name, levels in {"grade": grades.categories, "late": [False, True], "owner": ["Yes", "no"]}.items():
        assert (np.diff([model.predict(X.assign(**{name: level})) for level in levels], axis=0) >= 0).all()
    with pytest.raises(ValueError, match="'grade' cannot be monotone"):
        model.fit(X.astype({"grade": str}), y)


@pytest.mark.parametrize("effort", ["quick", "best"])
def test_each_effort_is_exact(customers, new_rows, effort):
    X, y = customers[0], customers[1]["binary"]
    model = ViaShapClassifier(Exact(members=2, effort=effort), max_epochs=5, random_state=0).fit(X[:500], y[:500])
    assert ("sparse" in set(model.history_.kind)) == (effort == "best")
    assert model.score(X[500:], y[500:]) > 0.75
    assert_exact(model.explain(new_rows, "baseline").values, true_values(model, new_rows, model.baseline_))


def test_a_weak_signal_is_explained_more_closely_with_a_relative_loss():
    X, y = make_classification(1500, 30, n_informative=12, n_classes=5, flip_y=0.6, random_state=0)
    errors = []
    for relative in False, True:
        model = ViaShapClassifier(KAN((32, 32)), max_epochs=10, random_state=0)
        model.set_params(shapley_loss__relative=relative).fit(X[:1490], y[:1490])
        errors.append(1 - model.audit(X[1490:], max_coalitions=2000).r2.mean())
    assert errors[1] < 0.8 * errors[0], errors
