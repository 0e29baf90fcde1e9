"""Finding a model's columns in a table."""

from typing import NoReturn

from viashap.notices import InputError, warn_user
from viashap.tables.selection import some
from viashap.tables.table import Table


def aligned(table: Table, names: list[str], has_names: bool, owner: str) -> Table:
    """The columns `names`, in that order. If not `has_names`, they were made up for a bare array."""
    if table.names == names:
        return table
    positions = [str(position) for position in range(len(names))]
    if table.names is not None:
        given = dict(zip(table.names, table.columns, strict=True))
        for wanted in [names] if has_names else [names, positions]:
            # Bare positions are no names: one more of them may have moved all the others.
            may_have_moved = wanted == positions and str(len(names)) in given
            if given.keys() >= set(wanted) and not may_have_moved:
                return Table([given[name] for name in wanted], names, table.n_rows, table.index)
        if has_names and not given.keys() >= set(names):
            _refuse_lacking(names, table.names)
    if len(table.columns) != len(names):
        # scikit-learn's checks ask for these words.
        raise ValueError(
            f"X has {len(table.columns)} features, but {owner} is expecting {len(names)} features as input."
        )
    if table.names is not None or (has_names and names != positions):
        side = "X has no column names, and the model has" if has_names else "The model has no column names"
        warn_user(f"{side}: columns are matched by position, as {some(names)}.")
    return Table(table.columns, names, table.n_rows, table.index)


def _refuse_lacking(names: list[str], given: list[str]) -> NoReturn:
    shared = set(names) & set(given)
    lacking = [name for name in names if name not in shared]
    unknown = [name for name in given if name not in shared]
    message = f"X lacks columns that the model was fitted on: {some(lacking)}."
    if unknown:
        message += f" It has these that the model does not know: {some(unknown)}."
    raise InputError(f"{message} Add or rename them.", column=lacking[0])
