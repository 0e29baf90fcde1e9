"""The kinds of cosine units. No one kind suits every table, so the stack weighs them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    """How a member is shaped and regularised. Under Adam, a factor on a weight is also a factor on its rate.

    A unit is the cosine of a sum of one function ψ for each of its columns.
    """

    name: str
    title: str
    blocks: int  # of 16 units, for each member
    scale: float  # of ψ: small keeps the cosines near their linear range
    ramps: float  # of ψ's ramps, against its smooth part
    width: int = 128  # the most columns that a block sees
    spread: float = 1.0  # of the first angles, before `scale`
    jagged_blocks: int = 0  # these give each knot a free value, for spikes at single values
    by_order: float = 1.0  # the smooth part starts as the cell's quantile (1) or its z-score (0)
    shape_rate: float = 1.0  # of the smooth part's own ramps, which a member's units share
    column_rate: float = 3.0  # of each column's learned log-scale, which mutes useless columns
    narrowing: float = 1.0  # ψ shrinks as (8 / width) to this power
    levels: float = 0.5  # of ψ for a level, or for missing
    readout: float = 1.0  # of the weights from the units to the scores
    dropout: float = 0.2  # the share of the units that each training row lacks
    swaps: float = 0.0  # the share of cells taken from another row in training
    weight_decay: float = 0.1
    learning_rate: float = 0.01


# The figures were chosen by held-out loss over many tables.
SMOOTH = Kind(
    "smooth",
    "broad trends",
    blocks=2,
    scale=0.35,
    ramps=0.7,
    spread=2.0,
    by_order=0.25,
    shape_rate=4.0,
    narrowing=0.6,
)
WAVY = Kind(
    "wavy",
    "curved effects",
    blocks=3,
    scale=0.8,
    ramps=0.6,
    shape_rate=5.0,
    column_rate=5.0,
    narrowing=0.3,
    readout=0.5,
    swaps=0.01,
    weight_decay=0.5,
)
SPARSE = Kind(
    "sparse",
    "small interactions",
    blocks=8,
    width=4,
    scale=0.4,
    ramps=2.5,
    jagged_blocks=2,
    shape_rate=2.0,
    dropout=0.3,
    weight_decay=0.07,
)
