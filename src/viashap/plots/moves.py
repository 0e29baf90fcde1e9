"""Each column's part of a change in the mean score."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from viashap.explanation.wording import count_text, number_text, shorten
from viashap.plots.canvas import GREY, INK, LABEL_WIDTH, LOWERS, RAISES, name_rows, new_axes, write_title

MOST_MOVES = 12
_ROOM_FOR_LABELS = 0.35  # as a share of the longest bar


def largest_moves(moves: np.ndarray, names: Sequence[str], most: int) -> tuple[np.ndarray, list[str]]:
    """The largest of `moves` (columns, ...) and their names, and then the sum of the others."""
    order = _largest_first(moves)
    kept = moves[order[:most]]
    kept_names = [names[position] for position in order[:most]]
    rest = order[most:]
    if len(rest) == 0:
        return kept, kept_names
    return np.concatenate([kept, moves[rest].sum(0)[None]]), [*kept_names, count_text(len(rest), "other column")]


def plot_moves(
    moves: np.ndarray,
    names: Sequence[str],
    title: str,
    x_label: str,
    *,
    reaches: np.ndarray | None = None,
    ax: Axes | None = None,
    top: int = MOST_MOVES,
) -> Axes:
    """A bar for each of the `top` moves, with a line as long as its reach to either side. Their sum ends the title."""
    shown, labels = largest_moves(moves, names, top)
    lines = np.arange(len(shown))
    whiskers = np.zeros(len(shown))
    ax = new_axes(ax, 1.2 + 0.28 * len(shown))
    ax.barh(lines, shown, 0.64, color=np.where(shown > 0, RAISES, LOWERS).tolist())
    if reaches is not None:
        whiskers[: min(top, len(moves))] = np.nan_to_num(reaches[_largest_first(moves)[:top]])
        ax.hlines(lines, shown - whiskers, shown + whiskers, INK, linewidth=1)

    scale = np.abs(shown).max()
    for line, move, whisker in zip(lines, shown, whiskers, strict=True):
        side = 1 if move >= 0 else -1
        ax.annotate(
            number_text(move, scale, signed=True),
            (move + side * whisker, line),
            (4 * side, 0),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            fontsize=9,
        )
    ax.axvline(0, color=GREY, linewidth=0.7)
    room = _ROOM_FOR_LABELS * ((np.abs(shown) + whiskers).max() or 1)
    ax.set_xlim(min((shown - whiskers).min(), 0) - room, max((shown + whiskers).max(), 0) + room)
    name_rows(ax, [shorten(label, LABEL_WIDTH) for label in labels])
    write_title(ax, f"{title} {number_text(shown.sum(), scale, signed=True)}", x_label)
    return ax


def _largest_first(moves: np.ndarray) -> np.ndarray:
    return np.argsort(-np.abs(moves).reshape(len(moves), -1).max(1), kind="stable")
