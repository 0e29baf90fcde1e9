import datetime as dt
import pickle

import numpy as np
import pytest

from viashap.tables.amounts import CLOCK, as_amount, read_amounts, unit_of


@pytest.mark.parametrize(
    ("cell", "number", "unit"),
    [
        ("$37,053", 37053, "$"),
        (" $ 1,234.50 ", 1234.5, "$"),
        *((cell, -5, "$") for cell in ("-$5", "$-5", "($5.00)", "$ (5)", "−$5", "$5-")),
        ("$ -", 0, "$"),
        ("US$12", 12, "US$"),
        ("₹1,23,456", 123456, "₹"),
        ("CHF 1’234.5", 1234.5, "CHF"),
        ("1\u202f234\xa0€", 1234, "€"),
        ("12 EUR", 12, "EUR"),
        ("14.90%", 14.9, "%"),
        ("(2.5 %)", -2.5, "%"),
        ("1,234,567", 1234567, ""),
        ("09:30", 9.5, CLOCK),
        ("12:15 AM", 0.25, CLOCK),
        ("1:00:36 p.m.", 13.01, CLOCK),
        (dt.time(18, 45), 18.75, CLOCK),
    ],
)
def test_a_typed_amount_is_the_number_that_is_written(cell, number, unit):
    amount = pickle.loads(pickle.dumps(as_amount(cell)))
    assert amount == pytest.approx(number)
    assert unit_of(amount) == unit


@pytest.mark.parametrize(
    "cell", ["$", "%", "-", "$5%", "$11-$25k", "50 - 62%", "$1,23", "CAD1042", "12 kg", "(5", "10²", "25:00", "16:9"]
)
def test_other_text_is_no_amount(cell):
    assert as_amount(cell) is None


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$1,234", "$950", "", None, 7], [1234, 950, np.nan, np.nan, 7]),
        (["$3.499", "$3.599"], [3.499, 3.599]),
        (["1.234 €", "950 €"], [1234, 950]),
        (["€1,234", "€950"], [1234, 950]),
        (["1.234,5 €", "1,799 €"], [1234.5, 1.799]),
        (["5,6 %", "1,125 %"], [5.6, 1.125]),
        (["1.234", "950"], [1.234, 950]),
    ],
)
def test_a_column_has_one_decimal_mark(cells, numbers):
    read, unread = read_amounts(np.array(cells, object))
    np.testing.assert_array_equal(read, numbers)
    assert not len(unread)


def test_a_word_or_a_second_currency_is_not_read():
    assert read_amounts(np.array(["$1", "€2", "$3", "soon"], object))[1].tolist() == [1, 3]
