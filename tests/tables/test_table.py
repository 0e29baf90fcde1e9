import polars as pl

from viashap.tables.columns import Category, Quantity
from viashap.tables.kinds import infer_kind
from viashap.tables.table import as_table


def test_integers_of_128_bits_are_numbers_and_keep_their_digits_as_levels():
    (cells,) = as_table(pl.DataFrame({"x": pl.Series([2**100 + 1, None, -3], dtype=pl.Int128)})).columns
    assert infer_kind(cells) == "number"
    assert Quantity("x", "number").read(cells)[::2].tolist() == [2.0**100, -3]
    assert Category("x", (str(2**100), str(2**100 + 1))).read(cells)[0] == 2
