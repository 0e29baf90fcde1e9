"""Values in the units of the prediction, and the choice of an output."""

import numpy as np
import pytest
from scipy.special import expit, logit, softmax

from tests.explanation.test_reasons import explained
from viashap import InputError
from viashap.tables.columns import Quantity

REGRESSION = {"classes": None, "output_names": ["cost"]}
CLASSES = {"classes": ["250", "250.0", "401"], "output_names": ["250", "250.0", "401"], "unit": "logits"}


def test_two_classes_share_the_move_in_proportion_to_the_values():
    move = logit(0.31) - logit(0.12)
    e = explained([[2 * move, -move, 0]], base_values=np.array([logit(0.12)]))
    frame = e.to_frame(unit="prediction")
    np.testing.assert_allclose(frame, [[0.38, -0.19, 0]])
    assert (frame.attrs["base"], frame.attrs["unit"]) == (pytest.approx(0.12), "probability")
    other = e.to_frame("churn", unit="prediction")
    np.testing.assert_allclose(other, -frame.to_numpy())
    assert (other.attrs["base"], other.columns.name) == (pytest.approx(0.88), "probability of 'churn'")


def test_values_that_cancel_take_the_slope_at_the_base():
    frame = explained([[1, -1, 0], [1, -1, 1e-12]], base_values=np.ones(2)).to_frame(unit="prediction")
    np.testing.assert_allclose(frame.age, expit(1) * expit(-1))


def test_a_reason_tells_its_move_in_words():
    e = explained([[logit(0.31) - logit(0.12), 0, 0], [20, -19, 0]], base_values=np.full(2, logit(0.12)))
    texts = e.reasons(unit="prediction", labels={"plan": "The plan"}).text.tolist()
    assert texts[0] == "age = 30 raises the probability from 12% to 31%"
    assert texts[2] == "The plan lowers the probability by 286 points"


def test_a_rate_a_target_and_a_bounded_quantile_add_up_to_their_predictions():
    values = [[np.log(3), np.log(2) - np.log(3), 0]]
    rate = explained(values, base_values=np.log([50.0]), unit="log rate", **REGRESSION).to_frame(unit="prediction")
    assert (rate.attrs["base"], rate.sum(axis=1)[0]) == pytest.approx((50, 50))
    plain = {"base_values": np.array([2.0]), "unit": "target units", **REGRESSION}
    np.testing.assert_array_equal(explained([[-6, 2, 0]], **plain).to_frame(unit="prediction"), [[-6, 2, 0]])
    bounded = explained([[-6, 2, 0]], bounds=np.array([[0], [np.inf]]), **plain)
    np.testing.assert_allclose(bounded.to_frame(unit="prediction"), [[-3, 1, 0]])


def test_several_classes_get_what_many_small_steps_along_the_line_give():
    rng = np.random.default_rng(0)
    values, base = 3 * rng.normal(size=(4, 3, 3)), np.tile(rng.normal(size=3), (4, 1))
    expected, step = np.zeros(values.shape), 1 / 2000
    for place in np.arange(step / 2, 1, step):
        scores = (base + place * values.sum(1))[:, None]
        expected += softmax(scores + values * step / 2, 2) - softmax(scores - values * step / 2, 2)
    e = explained(values, base_values=base, **CLASSES)
    frame = e.to_frame(unit="prediction")
    np.testing.assert_allclose(frame, expected.transpose(0, 2, 1).reshape(4, 9), atol=1e-5)
    assert list(frame.attrs["base"].values()) == pytest.approx(softmax(base[0]))
    winners = (base + values.sum(1)).argmax(1)
    np.testing.assert_allclose(e.to_frame("predicted", unit="prediction"), expected[range(4), :, winners], atol=1e-5)


def test_an_unknown_unit_and_a_difference_of_models_are_refused():
    with pytest.raises(InputError, match="unit"):
        explained([[1, 0, 0]]).to_frame(unit="probability")
    with pytest.raises(InputError, match="difference between two models"):
        explained([[1, 0, 0]], is_change=True).reasons(unit="prediction")


def test_a_label_is_chosen_before_one_that_is_written_alike():
    values = np.arange(9.0).reshape(1, 3, 3)
    e = explained(values, **CLASSES)
    for output, position in ("250.0", 1), ("250", 0), (401, 2):
        np.testing.assert_array_equal(e.to_frame(output), values[..., position])


def test_a_cell_is_shown_as_its_column_was_typed():
    e = explained([[1, 0, 0]], typed_columns={"age": Quantity("age", "number", unit="$")})
    assert "$30" in repr(e[0]) and e.reasons(unit="prediction").text.iloc[0].startswith("age = $30 raises")
