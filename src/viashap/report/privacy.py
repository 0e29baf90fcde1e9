"""The cells that a report may print. A report is passed around, so it must not tell who a row is."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from viashap.explanation.columns import ShownColumn, read_column
from viashap.explanation.explanation import Explanation
from viashap.explanation.wording import cell_text
from viashap.tables.cells import as_level
from viashap.tables.columns import ABSENT_LEVEL
from viashap.tables.encoder import Encoder

FEWEST_PRINTED_ROWS = 5  # This is the usual least cell size of official statistics, and that of a model file.
HIDDEN = "(not shown)"
RARE = "(rare or new level)"


def printable(explanation: Explanation, encoder: Encoder, row_numbers: np.ndarray) -> Explanation:
    """With no free text, no name and no rare level among its cells, and with row numbers in place of its index."""
    data = explanation.data.copy()
    reference = None if explanation.reference_data is None else explanation.reference_data.copy()
    for position in range(len(encoder.columns)):
        column = read_column(explanation, position)
        if column.kind != "category":
            continue
        cover = HIDDEN if position in encoder.private_columns else RARE
        codes = column.numbers[~column.is_missing].astype(int)
        is_common = np.bincount(codes) >= FEWEST_PRINTED_ROWS
        labels = [
            level if is_common[code] and encoder.may_print(position, level) else cover
            for code, level in enumerate(column.levels)
        ]
        data[~column.is_missing, position] = np.array(labels, dtype=object)[codes]
        if reference is not None and as_level(reference[position]) not in (None, ABSENT_LEVEL, *labels):
            reference[position] = HIDDEN
    return replace(explanation, data=data, reference_data=reference, index=pd.Index(row_numbers))


def example_row(explanation: Explanation, row: int) -> Explanation:
    """One row of a printable explanation, with its rare numbers and dates rounded."""
    example = explanation[row]
    cells = example.data.astype(object)
    for position in range(len(cells)):
        column = read_column(explanation, position)
        if column.kind != "category" and not column.is_missing[row]:
            cells[position] = number_label(column, column.numbers[row])
    return replace(example, data=cells)


def number_label(column: ShownColumn, number: float) -> str:
    """A number or a date as it is, if enough rows share it. Otherwise a round number, or the month."""
    if np.count_nonzero(column.numbers == number) >= FEWEST_PRINTED_ROWS:
        return column.text(number)
    if column.kind == "time":
        return str(np.datetime64(math.floor(number), "s").astype("datetime64[M]"))
    # The step is a power of ten, which leaves between 2 and 20 round numbers in the middle half of the cells.
    lower, upper = np.nanquantile(column.numbers, [0.25, 0.75], method="nearest")
    half_range = upper / 2 - lower / 2
    step = 10.0 ** math.floor(math.log10(half_range or abs(number) / 10 or 1))
    rounded = float(number) - math.remainder(number, step)
    return f"about {cell_text(rounded if math.isfinite(rounded) else number)}"
