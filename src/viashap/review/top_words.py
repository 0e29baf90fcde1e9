"""The words that move a column of free text most."""

import numpy as np
import pandas as pd

from viashap.model.base import POPULATION, Model
from viashap.model.exact import ExactModel
from viashap.notices import InputError
from viashap.tables.columns import Text
from viashap.tables.selection import select_columns
from viashap.tables.words import is_unspaced

_DRAWS = 2000  # from the population, which is plenty for a few slopes


def top_words(model: Model, column: str | int, top: int) -> pd.DataFrame:
    encoder = model.encoder
    (position,) = select_columns([column], encoder.names, "column")
    if not isinstance(model, ExactModel) or not isinstance(encoder.columns[position], Text):
        name = encoder.names[position]
        raise InputError(f"Column {name!r} was not read as free text.", "Name it in {text}, and fit again.", name)
    names = ["effect"] if model.loss.outputs == 1 else [f"effect {name}" for name in model.loss.output_names]
    lexicon = next((each for each in encoder.lexicons if each.column == position), None)
    if lexicon is None:  # too few rows had any piece of a word
        return pd.DataFrame(columns=["word", "rows", *names])
    rows = {piece.strip(): count for piece, count in zip(lexicon.pieces, lexicon.rows, strict=True) if _is_word(piece)}
    # The last sum is a text's squared length. A word counts as it would in a text of the usual length.
    sums = lexicon.sums(list(rows))
    changes = sums[:, :-1] / np.sqrt(sums[:, -1:].clip(min=lexicon.usual_length**2))
    effects = changes @ _slopes(model, position) * model.scale

    table = pd.DataFrame({"word": list(rows), "rows": list(rows.values())})
    table[names] = effects
    strongest = np.argsort(-np.abs(effects).max(1), kind="stable")[:top]
    return table.iloc[strongest].reset_index(drop=True)


def _is_word(piece: str) -> bool:
    """Where no spaces mark the words, any piece may be one."""
    return (piece[0] == piece[-1] == " ") or (" " not in piece and all(map(is_unspaced, piece)))


def _slopes(model: ExactModel, position: int) -> np.ndarray:
    """(scores, O): the straight line through the column's effect against its scores, over the training cells."""
    x = model.measured_from(POPULATION).draw_references(_DRAWS, np.random.default_rng(0))
    scores = [model.grid.numbers(x[:, part], part) for part in np.flatnonzero(model.owners == position)[1:]]
    return np.linalg.lstsq(np.transpose([*scores, np.ones(len(x))]), model.effects(x)[:, position])[0][:-1]
