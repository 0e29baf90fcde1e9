"""Tariffs, quantiles and survival, from file to file."""

import re

import numpy as np
import pandas as pd
import pytest

import viashap
from tests.estimators.made_up import patients, policies
from viashap.serving import explain_partitions, predict_partitions

X, YEARS, RATE = policies(600)
POLICIES = X.assign(years=YEARS.round(3), claims=np.random.default_rng(0).poisson(RATE * YEARS))
PATIENTS = patients(400)[0].join(patients(400)[1].set_axis(["days", "died"], axis=1).round(3))
TARIFF = "fit policies.csv -t claims --loss poisson --exposure years --effort quick"
SURVIVAL = "fit patients.csv -t days --event died --effort quick"


@pytest.fixture(autouse=True)
def tables(run):
    POLICIES.to_csv("policies.csv", index=False, sep=";", decimal=",")
    PATIENTS.to_csv("patients.csv", index=False)


def test_a_tariff_is_fitted_and_scored_with_the_files_exposure(run, refused):
    out = run(f"{TARIFF} --validation policies.csv").out
    model = viashap.load("model.viashap")
    expected = model.predict(X, POLICIES.years)
    assert model.feature_names_in_.tolist() == ["age", "area"]
    assert re.search(r"deviance .* Gini 0\.\d+ .*, actual over expected (1\.00|0\.99)", out)
    deciles = [line.split() for line in out.splitlines() if re.match(r" +\d+ ", line)]
    assert sum(float(cells[4]) for cells in deciles) == POLICIES.claims.sum()

    run("predict model.viashap policies.csv --id years --coverage 0.8 -o out.parquet")
    table = pd.read_parquet("out.parquet")
    assert list(table) == ["years", "prediction", "rate", "lower", "upper"]
    np.testing.assert_allclose(
        table.iloc[:, 1:], np.c_[expected, model.predict(X), model.predict_interval(X, 0.8, POLICIES.years)]
    )

    POLICIES.rename(columns={"years": "term"}).to_csv("new.csv", index=False)
    for command in "predict", "explain":
        assert "has no column 'years'. Name the column with --exposure" in refused(f"{command} model.viashap new.csv")
    run("predict model.viashap new.csv --exposure 1 -o out.csv")
    np.testing.assert_allclose(pd.read_csv("out.csv").prediction, model.predict(X))
    assert not run("explain model.viashap new.csv --top 1 -o reasons.csv").err
    assert "×" in pd.read_csv("reasons.csv").text[0]
    run("explain model.viashap new.csv --exposure Term -o out.csv")
    np.testing.assert_allclose(pd.read_csv("out.csv").prediction, expected, rtol=1e-5)

    dd = pytest.importorskip("dask.dataframe")
    POLICIES.to_parquet("policies.parquet")
    for lazy in predict_partitions(model, "policies.parquet"), explain_partitions(model, dd.from_pandas(POLICIES, 2)):
        np.testing.assert_allclose(lazy.compute(scheduler="sync").prediction, expected, rtol=1e-5)
    with pytest.raises(viashap.InputError, match="has no column 'years'"):
        predict_partitions(model, dd.from_pandas(X, 2))
    halves = predict_partitions(model, dd.from_pandas(X, 2), exposure=0.5).compute(scheduler="sync")
    np.testing.assert_allclose(halves.prediction, model.predict(X) / 2)


def test_a_survival_model_gives_curves(run, refused):
    out = run(f"{SURVIVAL} --holdout 0.2").out
    assert float(re.search(r"concordance (0\.\d+)", out)[1]) > 0.7
    assert "Observed at" in out
    run("predict model.viashap patients.csv --time 0.5 --time 1 -o out.csv")
    table, model = pd.read_csv("out.csv"), viashap.load("model.viashap")
    assert list(table) == ["prediction", "hazard_ratio", "survival_0.5", "survival_1"]
    np.testing.assert_allclose(table.iloc[:, 2:], model.predict_survival(PATIENTS, [0.5, 1]))

    PATIENTS.assign(lasted=(lasted := np.arange(400) % 4 / 10)).to_csv("living.csv", index=False, sep=";", decimal=",")
    run("predict model.viashap living.csv --after lasted --time 0.5 --median -o out.csv")
    table = pd.read_csv("out.csv")
    np.testing.assert_allclose(table[["survival_0.5"]], model.predict_survival(PATIENTS, [0.5], after=lasted))
    np.testing.assert_allclose(table.median_time, model.predict_median(PATIENTS, after=lasted))
    assert "follow" in refused("predict model.viashap patients.csv --time 36500")
    assert "Add one of them" in refused("predict model.viashap living.csv --after lasted")
    assert "for a survival model" in refused("predict churn.viashap customers.csv --median")
    assert "no regressor" in refused("predict model.viashap patients.csv --coverage 0.9")
    assert "needs a model with a log link" in refused("predict model.viashap patients.csv --exposure days")


def test_durations_keep_their_unit(run, refused):
    table = PATIENTS.assign(days=pd.to_timedelta(PATIENTS.days * 100, "D").dt.round("s"), lasted=pd.Timedelta("5D"))
    table.to_parquet("patients.parquet")
    run("fit patients.parquet -t days --event died --ignore lasted --backbone scorecard --holdout 0.2")
    assert "has no unit" in refused("predict model.viashap patients.parquet --time 30")
    run("predict model.viashap patients.parquet --time '30 days' --after lasted -o out.csv")
    expected = viashap.load("model.viashap").predict_survival(table, ["30 days"], after="5 days")
    np.testing.assert_allclose(pd.read_csv("out.csv")[["survival_30 days"]], expected)
    run("monitor model.viashap patients.parquet")
    assert pd.read_csv("monitor.periods.csv").actual_over_expected.item() == pytest.approx(1, abs=0.15)


def test_a_column_named_censored_is_not_taken_for_the_event(run):
    PATIENTS.rename(columns={"died": "censored"}).to_csv("patients.csv", index=False)
    assert "a 1 may mean that there was no event" in run(SURVIVAL.replace("died", "censored"), status=1).err


def test_a_wild_target_is_named_by_its_line_with_the_flag_that_decides(run):
    cost = np.random.default_rng(0).gamma(2, 500, 600).round()
    X.assign(cost=np.where(np.arange(600) == 7, 99_999_999, cost)).to_csv("costs.csv", index=False)
    command = "fit costs.csv -t cost --loss gamma --effort quick"
    assert re.search(r"costs\.csv, line 9\..*--wild-targets cap", run(command, status=1).err)
    run(f"{command} --wild-targets cap")
    assert viashap.load("model.viashap").predict(X).mean() == pytest.approx(1000, rel=0.2)


def test_a_quantile_is_scored_by_its_share(run):
    out = run("fit patients.csv -t days --quantile 0.8 --effort quick --holdout 0.5").out
    assert float(re.search(r"pinball loss .*, coverage (\S+)", out)[1]) == pytest.approx(0.8, abs=0.1)


@pytest.mark.parametrize(
    ("command", "table", "column", "cell", "message"),
    [
        (TARIFF, POLICIES, "years", 0, "is no exposure above 0"),
        (
            TARIFF,
            POLICIES,
            "claims",
            -1,
            "is negative, and this loss takes none below 0. Correct such rows, or use --loss",
        ),
        (SURVIVAL, PATIENTS, "days", -1, "is no time"),
        (SURVIVAL, PATIENTS, "died", "lost", "is neither 0 nor 1"),
    ],
)
def test_a_wrong_cell_is_named_by_its_line(refused, command, table, column, cell, message):
    table.assign(**{column: table[column].astype(object).mask(table.index == 7, cell)}).to_csv(
        command.split()[1], index=False
    )
    assert re.search(f"line 9, column '{column}': .* {message}", refused(command))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--exposure years", "Add --loss poisson"),
        ("--loss poisson --exposure claims", "cannot also be"),
        ("--loss poisson --task classification", "for regression"),
        ("--loss gamma --quantile 0.5", "Leave out --loss gamma"),
        ("--loss poisson --event area", "makes a survival model"),
        ("--loss poisson --calibrate", "for classification"),
        ("--loss tweedie --set loss__power=3", "from 1"),
    ],
)
def test_flags_that_do_not_go_together(refused, flags, message):
    assert message in refused(f"fit policies.csv -t claims {flags}")
