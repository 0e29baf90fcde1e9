"""The audit with which a network of a table ends its fit. It is kept to a small part of the fit's time."""

import numpy as np

from viashap.explanation.audit import COALITIONS_A_PLAYER, audit_values, fidelity_of
from viashap.model.base import Model
from viashap.model.fidelity import Fidelity

MOST_ROWS = 32  # which give a mean cosine to about 0.02 where it is poor, and far more closely where it is good
_FEWEST_ROWS = 4
_FEWEST_COALITIONS = 512  # which enumerates 9 columns
_SCORES = 2**16  # of all rows, coalitions and reference rows together


def budget(players: int, references: int) -> tuple[int, int]:
    """How many rows to audit, and with how many coalitions at most."""
    coalitions = min(2**players, max(_FEWEST_COALITIONS, COALITIONS_A_PLAYER * players))
    rows = int(np.clip(_SCORES // (coalitions * references), _FEWEST_ROWS, MOST_ROWS))
    return rows, coalitions


def spread_over(count: int, wanted: int) -> np.ndarray:
    """The positions of at most `wanted` of `count` rows, at even steps."""
    wanted = min(count, wanted)
    return np.arange(wanted) * count // max(1, wanted)


def own_audit(model: Model, x: np.ndarray, is_held_out: bool) -> Fidelity:
    """On some of the encoded rows `x`."""
    rows, coalitions = budget(x.shape[1], len(model.reference_numbers))
    x = x[spread_over(len(x), rows)]
    values = model.value_step(None, pairwise=False)(x) * model.scale
    audit = audit_values(lambda part: model.game(x[part]), values, max_coalitions=coalitions)
    return fidelity_of(audit, is_held_out)
