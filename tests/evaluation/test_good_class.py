import pytest

from viashap import InputError
from viashap.evaluation.good_class import good_class


@pytest.mark.parametrize(
    ("classes", "good"),
    [([0, 1], 0), ([0.0, 1.0], 0), (["0", "1"], "0"), ([False, True], False), (["Yes", "no"], "no"), (["N", "Y"], "N")],
)
def test_the_no_of_a_flag_is_good_wherever_it_sorts(classes, good):
    assert classes[good_class(classes)] == good


@pytest.mark.parametrize("classes", [["default", "repaid"], ["bad", "good"], [1, 2], [-1, 1], ["0", "yes"]])
def test_other_labels_are_not_guessed(classes):
    with pytest.raises(InputError, match=f"{classes[1]!r} do not show") as refusal:
        good_class(classes)
    assert refusal.value.parameter == "good"
    assert [good_class(classes, str(label)) for label in classes] == [0, 1]


def test_a_named_class_wins_over_a_flag_and_must_exist():
    assert good_class([0, 1], 1) == 1
    with pytest.raises(InputError, match="not 'paid'"):
        good_class(["default", "repaid"], "paid")
