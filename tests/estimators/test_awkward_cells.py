"""What columns really hold. A result is checked against the same data spelled plainly, or against a known rule."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import r2_score, roc_auc_score

from tests.estimators.tiny import BACKBONES, assert_same_model, both_trainers, every_backbone, no_warning, regressor
from viashap import ColumnWarning, InputError, load

ROWS = 240
_rng = np.random.default_rng(0)
A, B = _rng.normal(size=(2, ROWS))
CODES = _rng.choice([10, 20, 30], ROWS)
GAPS = np.arange(ROWS) % 5 == 0
PLAIN = pd.DataFrame({"a": A, "b": B})
DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(_rng.integers(0, 700, ROWS), "D")

with_paper = pytest.mark.parametrize("backbone", [*BACKBONES, "paper"])


def trained(backbone="exact", **params):
    return regressor(backbone, max_epochs=12, learning_rate=0.02, **params)


def with_gaps(cells, mark):
    return pd.Series([mark if gap else cell for cell, gap in zip(cells, GAPS, strict=True)], dtype=object)


def assert_read_alike(plain, other, **params):
    """Both spellings of a column give the same model, and a model fitted on either reads the other."""
    plain, other = PLAIN.assign(c=plain), PLAIN.assign(c=other)
    first, second = (regressor(**params).fit(X, A + CODES / 10) for X in (plain, other))
    assert first.explain(plain).values[:, 2].any()
    assert_same_model(first, second, plain)
    assert_same_model(first, first, plain, other)
    for row in (0, 1):
        assert first.predict(other.iloc[row].to_dict()) == first.predict(plain)[row]


@no_warning
@pytest.mark.parametrize(
    "spelled",
    [
        with_gaps(CODES, None),
        with_gaps(CODES, pd.NA),
        with_gaps(map(Decimal, CODES.tolist()), Decimal("NaN")),
        *(with_gaps(CODES, None).astype(kind) for kind in ("Int64", "UInt8", "Float32", "int32[pyarrow]")),
        *(with_gaps(CODES, np.nan).astype(kind) for kind in ("float16", "Sparse[float]")),
        *(with_gaps(CODES.astype(str), blank) for blank in ("", "  ", "?", "NA", "#N/A")),
        with_gaps([f" {code}.0 " for code in CODES], None).astype("string"),
        with_gaps([f"{code // 10}e1" for code in CODES], None).astype(pd.ArrowDtype(pa.string())),
    ],
    ids=lambda cells: str(cells.dtype),
)
def test_numbers_and_their_gaps_are_read_alike_in_every_spelling(spelled):
    assert_read_alike(np.where(GAPS, np.nan, CODES), spelled)


@no_warning
@pytest.mark.parametrize(
    "spelled",
    [
        np.where(GAPS, np.nan, CODES),
        with_gaps(CODES.astype(str), ""),
        with_gaps(CODES.astype(float).astype(str), pd.NA),
        with_gaps(CODES.astype(bytes), None),
        with_gaps([(int, float, str)[row % 3](code) for row, code in enumerate(CODES)], np.nan),
        with_gaps(CODES, None).astype("Int16"),
        pd.Categorical(with_gaps(CODES, None), categories=[99, 30, 10, 20], ordered=True),
    ],
    ids=lambda cells: str(cells.dtype),
)
def test_levels_are_matched_by_value(spelled):
    assert_read_alike(pd.Categorical(with_gaps(CODES, None)), spelled, categorical_features=["c"])


@no_warning
@pytest.mark.parametrize(
    "spelled",
    [
        with_gaps(DAYS.date, None),
        with_gaps(DAYS.strftime("%Y-%m-%d"), ""),
        DAYS.where(~GAPS).as_unit("ns"),
        DAYS.where(~GAPS).tz_localize("UTC"),
        DAYS.where(~GAPS).to_period("D"),
        with_gaps(DAYS.date, None).astype("date32[pyarrow]"),
    ],
    ids=lambda cells: str(cells.dtype),
)
def test_dates_are_read_alike_in_every_spelling(spelled):
    assert_read_alike(DAYS.where(~GAPS), spelled)


@no_warning
def test_a_model_fitted_with_no_zone_reads_a_zoned_time_in_utc():
    X = PLAIN.assign(c=DAYS)
    model = regressor().fit(X, DAYS.day_of_year)
    for zoned in DAYS.strftime("%Y-%m-%dT02:00:00+02:00"), DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo"):
        assert_same_model(model, model, X, PLAIN.assign(c=zoned))


@no_warning
@pytest.mark.parametrize("convert", [lambda days: days.as_unit("ns"), lambda days: days.date, lambda d: d.astype(str)])
def test_dates_chosen_as_levels_are_matched_by_value(convert):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(CODES, "D")
    assert_read_alike(days, convert(days), categorical_features="c")


@no_warning
def test_bands_are_matched_when_a_gap_turns_their_ends_into_floats():
    bands = pd.cut(np.where(GAPS, np.nan, CODES), [0, 15, 25, 35])
    assert str(np.asarray(bands)[1]) != str(bands[1])
    assert_read_alike(bands, np.asarray(bands))


@no_warning
@pytest.mark.parametrize("kind", [int, float, str, "boolean"])
def test_booleans_may_come_back_as_numbers_or_text(kind):
    X = PLAIN.assign(c=CODES > 10)
    model = regressor().fit(X, CODES)
    assert_same_model(model, model, X, X.astype({"c": kind}))


@no_warning
def test_true_and_one_are_one_level_whichever_comes_first():
    mixed = np.array([1, "other", True, "1", 1.0], dtype=object)[np.arange(ROWS) % 5]
    assert_read_alike(mixed, np.where(mixed == "other", "other", "True"))


@no_warning
def test_long_codes_beside_a_null_are_not_rounded_into_one():
    codes = with_gaps((CODES + 2**60).tolist(), None).tolist()
    for X in (pl.DataFrame({"c": codes}), pa.table({"c": codes}), [{"c": code} for code in codes]):
        assert len(np.unique(regressor(categorical_features=["c"]).fit(X, CODES).predict(X))) == 4


@every_backbone
def test_missing_is_learned_and_attributed(backbone):
    X = PLAIN.assign(b=np.where(GAPS, np.nan, B), c=np.where(CODES == 10, None, "given"))
    explanation = trained(backbone).fit(X, 4 * GAPS - 4 * (CODES == 10)).explain(X)
    assert explanation.values[GAPS, 1].mean() - explanation.values[~GAPS, 1].mean() == pytest.approx(4, abs=1)
    assert explanation.values[CODES == 10, 2].mean() - explanation.values[CODES > 10, 2].mean() < -3
    assert pd.isna(explanation.data[GAPS, 1]).all()


@with_paper
@pytest.mark.filterwarnings("ignore:Levels that were unseen")
def test_constant_and_empty_columns_get_zero_also_if_they_vary_later(backbone):
    X = PLAIN.assign(number=7.5, text="x", nan=np.nan, none=None, day=DAYS[0], nat=pd.NaT, guessed=np.nan)
    model = regressor(backbone).fit(X, A)
    later = X.assign(number=B, text=CODES.astype(str), nan=B, none=B, day=DAYS, nat=DAYS, guessed="now text")
    assert not model.explain(later).values[:, 2:].any()
    np.testing.assert_allclose(model.predict(later), model.predict(X), atol=1e-12)


@with_paper
def test_a_table_of_constants_predicts_one_finite_number(backbone, tmp_path):
    model = regressor(backbone).fit(np.ones((ROWS, 2)), A + 50)
    assert model.predict(PLAIN.to_numpy()) == pytest.approx(50, abs=0.5)
    assert not model.explain(PLAIN.to_numpy()).values.any()


@pytest.mark.parametrize("cell", [np.inf, -np.inf, "inf", 10**400], ids=["inf", "-inf", "text", "huge"])
def test_infinity_is_the_same_error_at_every_entry_point(cell):
    model, X = regressor().fit(PLAIN, A), PLAIN.astype(float if isinstance(cell, float) else object)
    X.iloc[7, 1] = cell
    calls = [
        lambda: regressor().fit(X, A),
        lambda: regressor().fit(PLAIN, A, X_val=X, y_val=A),
        lambda: model.predict(X),
        lambda: model.explain(X),
        lambda: model.explain(PLAIN, reference=X),
        lambda: model.explain_interactions(X),
    ]
    for call in calls:
        with pytest.raises(ValueError, match=r"Column 'b', row 7: .* is infinite\. Replace"):
            call()


@with_paper
def test_wild_cells_and_large_offsets_cost_no_accuracy(backbone):
    y, flag = A + (CODES > 10), (CODES > 10).astype(float)
    wild = pd.DataFrame({"a": 1.7e9 + A / 100, "b": B, "flag": flag})
    wild.loc[0, "a"], wild.loc[1, "b"], wild.loc[2, "flag"], wild.loc[3, "flag"] = 1e300, -1e30, 1e30, -1e30
    plain_score, wild_score = (
        r2_score(y[4:], trained(backbone).fit(X, y).predict(X[4:])) for X in (PLAIN.assign(flag=flag), wild)
    )
    assert plain_score > 0.8
    assert wild_score > plain_score - 0.05


@with_paper
def test_a_value_far_outside_the_range_scores_near_the_end_of_the_range(backbone):
    model = regressor(backbone).fit(PLAIN, A)
    ends, wild = (model.predict({"a": cells, "b": 0}) for cells in ([A.max(), A.min()], [1.7e308, -1.7e308]))
    # The exact model's line levels off within the length of the range.
    np.testing.assert_allclose(wild, ends, atol=np.ptp(A) if backbone == "exact" else 0, rtol=0)


def test_cells_far_outside_the_training_range_are_counted_in_a_warning():
    model = regressor().fit(pd.DataFrame({"age": np.arange(ROWS) % 63 + 18}), A)
    with pytest.warns(UserWarning, match="far outside the training range .*: 2 in 'age'"):
        model.predict({"age": [-5, 10, 50, 95, 400]})
    model = regressor().fit(pd.DataFrame({"paid": np.arange(ROWS) ** 2, "year": CODES + 1990}), A)
    with pytest.warns(UserWarning, match=r"1 in 'paid', 2 in 'year'\. .*time_column"):
        model.predict({"paid": [-40, 0, 70_000], "year": [2020, 2021, 2022]})


def test_durations_are_their_seconds_and_are_not_mixed_up_with_plain_numbers(tmp_path):
    days, seconds = (
        PLAIN.assign(c=pd.to_timedelta(np.where(GAPS, np.nan, CODES), "D")),
        PLAIN.assign(c=np.where(GAPS, np.nan, CODES * 86400)),
    )
    timed, plain = (regressor().fit(X, CODES) for X in (days, seconds))
    timed.save(tmp_path / "m")
    assert_same_model(load(tmp_path / "m"), plain, days, seconds)
    assert not timed.explain(timed.baseline_, reference="baseline").values.any()
    pd.testing.assert_frame_equal(timed.explain(days).reasons(), plain.explain(seconds).reasons())
    for model, X, given in (timed, seconds, "a plain number"), (plain, days, "a duration"):
        for rows in X, X.iloc[1].to_dict():
            with pytest.raises(ValueError, match=f"Column 'c', row .* is {given}, and"):
                model.predict(rows)


def test_numbers_keep_their_order_at_any_scale():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"p": 10 ** rng.uniform(-200, 0, 4000), "amount": rng.uniform(0, 200, 4000)})
    X.loc[::67, "amount"] = rng.uniform(1e4, 1e6, 60)
    y = pd.DataFrame({"rare": X.p < 1e-118, "large": X.amount > 3e5}).astype(float)
    scores = regressor(backbone__bins=96, max_epochs=8).fit(X[:3000], y[:3000]).predict(X[3000:])
    assert roc_auc_score(y.rare[3000:], scores[:, 0]) > 0.995
    large = X.amount[3000:] > 1e4
    assert roc_auc_score(y.large[3000:][large], scores[large, 1]) > 0.95


def test_a_few_words_among_numbers_are_an_error_unless_the_column_is_named_as_levels():
    X = PLAIN.assign(weight=CODES.astype(str).astype(object))
    X.loc[9, "weight"] = "12,5 kg"
    with pytest.raises(ValueError, match=r"Column 'weight', row 9: '12,5 kg' is not a number.*categorical_features"):
        regressor().fit(X, A)
    assert regressor(categorical_features=["weight"]).fit(X, A).explain(X).feature_kinds[2] == "category"


@pytest.mark.parametrize("cell", ["31/12/2024", "2024-13-45", 20241231])
def test_a_stray_cell_among_dates_is_an_error(cell):
    model = regressor().fit(PLAIN.assign(day=DAYS), A)
    with pytest.raises(ValueError, match=rf"Column 'day', row 0: '?{cell}'? is not a date"):
        model.predict({"a": 0, "b": 0, "day": cell})


@pytest.mark.parametrize(("cell", "error"), [([1, 2], TypeError), ({"k": 1}, TypeError), (1j, ValueError)])
def test_a_cell_that_is_no_single_value_names_its_column(cell, error):
    with pytest.raises(error, match="olumn 'c'"):
        regressor().fit(PLAIN.assign(c=[cell] * ROWS), A)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([f"{row % 80} kg" for row in range(ROWS)], "row 0: '0 kg' is a number with the unit 'kg'.*categorical_f"),
        ([f"{row % 80}:15" for row in range(ROWS)], "row 0: '0:15' could be hours or minutes"),
        (with_gaps(np.arange(ROWS) % 79, "unknown"), "row 0: 'unknown' is not a number.*categorical_features"),
        (["01/02/2024", "03/04/2024"] * 120, "row 0: '01/02/2024' can be read day-first or month-first"),
        (["25-Mar-99", "20-Jul-68"] * 120, "row 1: '20-Jul-68' has a year of two digits"),
        (["$1", "$2", "€3"] * 80, r"row 2: '€3' has the unit '€', and this column has '\$'"),
        (["14.9%", "0.149"] * 120, "row 1: '0.149' has no percent sign"),
    ],
    ids=lambda each: each[:20] if isinstance(each, str) else "",
)
def test_amounts_or_dates_that_cannot_be_read_are_an_error(column, message):
    with pytest.raises(InputError, match=f"Column 'c', {message}"):
        regressor().fit(PLAIN.assign(c=column), A)


@no_warning
@pytest.mark.parametrize(
    ("plain", "spelled"),
    [
        (CODES * 1001, [f"${code * 1001:,}" for code in CODES]),
        (CODES * 1001, [f"{code * 1001:,}" for code in CODES]),
        (CODES * 1001 + 0.5, [f"{code}.0{code},50 €" for code in CODES]),
        (CODES + 0.25, [f"{code}.25%" for code in CODES]),
        (DAYS, DAYS.strftime("%d/%m/%Y")),
        (DAYS, DAYS.strftime("%d-%b-%y")),
        (DAYS.to_period("M"), DAYS.strftime("%b-%Y")),
        (CODES / 2 + 0.5, [f"{code // 2:02}:30" for code in CODES]),
        (CODES / 2 + 0.5, [dt.time(code // 2, 30) for code in CODES]),
    ],
    ids=lambda cells: str(cells[0]),
)
def test_typed_amounts_dates_and_times_of_day_give_the_model_of_plain_ones(plain, spelled, tmp_path):
    plain, spelled = PLAIN.assign(c=plain), PLAIN.assign(c=spelled)
    first, second = (regressor().fit(X, A + CODES / 10) for X in (plain, spelled))
    second.save(tmp_path / "m")
    assert first.explain(plain).values[:, 2].any()
    assert_same_model(first, load(tmp_path / "m"), plain, spelled)
    assert (
        second.predict(plain.iloc[1].to_dict()) == second.predict(spelled.iloc[1].to_dict()) == first.predict(plain)[1]
    )


def test_a_percentage_is_not_taken_for_a_fraction_nor_the_reverse():
    typed, fractions = PLAIN.assign(c=[f"{code}%" for code in CODES]), PLAIN.assign(c=CODES / 100)
    with pytest.raises(InputError, match=r"row 0: 0\.\d looks like a fraction"):
        regressor().fit(typed, A).predict(fractions)
    with pytest.raises(InputError, match="has the unit '%', and training had plain numbers"):
        regressor().fit(fractions, A).predict(typed)


@no_warning
def test_arrows_views_of_text_are_text():
    levels = with_gaps([f"code {code}" for code in CODES], None)
    assert_read_alike(levels, pd.arrays.ArrowExtensionArray(pa.array(levels, pa.string_view())))


@no_warning
def test_namibia_and_leading_zeros_stay_as_typed():
    X = pd.DataFrame({"country": np.where(CODES == 10, "NA", "SE"), "code": np.where(GAPS, "007", "7")})
    model = regressor().fit(X, CODES + GAPS)
    assert model.explain(X).data.tolist() == X.to_numpy().tolist()
    assert len(np.unique(model.predict(X))) == 4


@both_trainers
@no_warning
def test_dates_are_time_so_that_a_new_day_falls_between_its_neighbours(backbone):
    y = (DAYS - DAYS.mean()).days.to_numpy()
    model = trained(backbone).fit(pd.DataFrame({"day": DAYS}), y)
    noon = DAYS + dt.timedelta(hours=12)
    assert r2_score(y, model.predict({"day": noon})) > 0.9
    assert model.explain({"day": noon[0]}).data[0, 0] == noon[0]
    assert model.explain(model.baseline_, reference="baseline" if backbone == "exact" else None).values == 0


@both_trainers
@pytest.mark.parametrize("cells", [[f"C-{row}" for row in range(ROWS)], A.argsort().argsort()], ids=["text", "numbers"])
def test_an_id_is_named_in_a_warning_and_gets_no_value(backbone, cells):
    X = PLAIN.assign(c=cells)
    with pytest.warns(ColumnWarning, match="'c' has .* like an id, so it is left out") as caught:
        model = regressor(backbone).fit(X, A)
    assert caught[0].filename == __file__
    assert not model.explain(X).values[:, 2].any()


@no_warning
def test_amounts_that_all_differ_are_no_id():
    assert regressor().fit(PLAIN.assign(paid=np.arange(ROWS) ** 3), A).n_features_in_ == 3


@with_paper
def test_an_unseen_level_and_a_first_nan_are_absent_and_counted(backbone):
    X = PLAIN.assign(c=CODES.astype(str) + "x")
    model = regressor(backbone).fit(X, A + CODES)
    if backbone == "exact":
        model.set_reference("baseline")
    new, absent = X[:3].assign(a=[np.nan, np.nan, A[2]], c="new"), model.baseline_.iloc[0]
    with pytest.warns(UserWarning) as caught:
        explanation = model.explain(new)
    assert [str(each.message).split(": ")[1] for each in caught] == ["3 in 'c'.", "2 in 'a'."]
    np.testing.assert_array_equal(explanation.values, model.explain(new.fillna(absent.a).assign(c=absent.c)).values)
    assert backbone == "paper" or not (explanation.values[:2, 0].any() or explanation.values[:, 2].any())


@no_warning
@pytest.mark.parametrize("respelled", ["Basic", "basic.", "ｂａｓｉｃ"])
def test_levels_that_look_alike_stay_apart_with_a_warning(respelled):
    X = PLAIN.assign(plan=np.where(GAPS, respelled, "basic"))
    with pytest.warns(UserWarning, match=f"'plan' has levels that look alike.*{respelled}"):
        model = trained().fit(X, GAPS * 1.0)
    assert r2_score(GAPS, model.predict(X)) > 0.9
    regressor(categorical_features=["plan"]).fit(X, A)


def test_a_known_word_in_another_case_is_that_level_but_a_letter_is_not():
    X = PLAIN.assign(home=np.where(GAPS, "rent", "Own home"), grade=np.where(CODES == 10, "a", "b"))
    model = regressor().fit(X, GAPS + CODES / 10)
    for home in X.home.str.upper(), X.home.str.title(), X.home + " ":
        assert_same_model(model, model, X, X.assign(home=home))
    with pytest.warns(UserWarning, match="unseen.*240 in 'grade'"):
        model.predict(X.assign(grade=X.grade.str.upper()))
