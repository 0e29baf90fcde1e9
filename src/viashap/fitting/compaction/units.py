"""The compaction of cosine units.

1. Split each unit into its main effects and the rest, which is its interactions. Over independent columns, its main
   effect in column j is Re[exp(𝐢 ψ_j) · exp(𝐢 phase) · Π_{k≠j} mean exp(𝐢 ψ_k)], less the unit's mean.
2. Choose units whose interactions reproduce those of all the units, a block at a time, by gain for cost. Units that
   see the same columns may share a block, whichever members they came from. Each wide unit is also
   offered without its weak columns.
3. Fit their readouts anew. Whatever main effects that loses go into an additive table, which costs next to nothing.
"""

from dataclasses import replace

import numpy as np

from viashap.fitting.compaction.probes import Probes
from viashap.fitting.compaction.selection import Selection
from viashap.fitting.learner import Task
from viashap.kernels.lanes import LANES
from viashap.kernels.members import sum_wires
from viashap.terms.additive import Additive
from viashap.terms.base import Term
from viashap.terms.cosine_units import CosineUnits
from viashap.terms.frozen import runs, starts
from viashap.terms.grid import Grid

_PROBES_A_UNIT = 4  # with fewer, the chosen units would fit the probes and not the function
_WIDTH_OF_DOUBLE_COST = 16  # a block's values cost in proportion to its width at first, and then to the square of it
_COST_OF_DOUBLE_TOLERANCE = 110  # about 20 blocks of 4 columns, or one of 35
_FEWEST_STRONG_COLUMNS = 8  # a narrowed copy keeps a third of its block's columns, and at least so many


def compact_units(units: CosineUnits, task: Task, probes: Probes) -> tuple[tuple[Term, ...], np.ndarray]:
    """Terms, and a bias, that score about as `units` do. Each member has one run of their blocks."""
    by_member = _member_readouts(units, task.members)
    units = _with_narrowed_copies(units, task)
    by_member = np.pad(by_member, [(0, units.phase.size - len(by_member)), (0, 0), (0, 0)])
    main = _main_effects(units, task)
    interactions = _unit_sums(units, units.tables, probes)
    interactions += units.phase[..., None]
    np.cos(interactions, out=interactions)
    interactions -= _unit_sums(units, main, probes)
    interactions = interactions.reshape(units.phase.size, -1)
    means = interactions.mean(1)
    interactions -= means[:, None]

    targets = interactions.T @ by_member.reshape(len(by_member), -1)
    target = targets.reshape(len(targets), task.members, -1).mean(1)
    selection = Selection(interactions, target, min(len(interactions), len(target) // _PROBES_A_UNIT))
    blocks = _choose_blocks(selection, units, probes.tolerance)
    refitted = np.zeros_like(by_member)
    if blocks:
        refitted[selection.chosen] = selection.weights(targets).reshape(-1, *by_member.shape[1:])

    lost = by_member - refitted
    terms: list[Term] = [_additive(units, main, lost, task.columns.grid)]
    if blocks:
        terms.append(_packed(units, blocks, refitted, task.columns.grid))
    return tuple(terms), means.astype(float) @ lost.mean(1)


def _wire_means(units: CosineUnits, task: Task) -> np.ndarray:
    """(wires, 16): the mean of exp(𝐢 ψ) over the training rows."""
    frequency = task.shared.frequency[runs(task.columns.grid.start, units.wire_column), None].astype(np.float32)
    real = np.add.reduceat(np.cos(units.tables) * frequency, units.wire_start[:-1])
    imaginary = np.add.reduceat(np.sin(units.tables) * frequency, units.wire_start[:-1])
    means = (real + 1j * imaginary).astype(complex)
    # A mean of exactly 0 could not be divided out of a product.
    return np.where(np.abs(means) < 1e-6, 1e-6, means)


def _with_narrowed_copies(units: CosineUnits, task: Task) -> CosineUnits:
    """The units, and then a copy of each wide block with no readout, in which the weak columns stand at their means."""
    widths = np.diff(units.block_start)
    wide = np.flatnonzero(widths >= 2 * _FEWEST_STRONG_COLUMNS)
    if not len(wide):
        return units
    means = _wire_means(units, task)
    # The more a wire turns a unit from row to row, the shorter is its mean.
    turning = (1 - np.abs(means) ** 2) * np.square(units.readout).sum(1).repeat(widths, 0)
    strength = np.bincount(units.wire_column, turning.sum(1))
    wires = [np.arange(len(units.wire_column))]
    phases = [units.phase]
    for block in wide:
        own = runs(units.block_start, np.array([block]))
        own = own[np.argsort(-strength[units.wire_column[own]], kind="stable")]
        strong, weak = np.split(own, [max(_FEWEST_STRONG_COLUMNS, len(own) // 3)])
        wires.append(np.sort(strong))
        phases.append(units.phase[block] + np.angle(means[weak]).sum(0, keepdims=True))
    chosen = np.concatenate(wires)
    return CosineUnits(
        block_start=starts([*widths, *map(len, wires[1:])]),
        wire_start=starts(np.diff(units.wire_start)[chosen]),
        wire_column=units.wire_column[chosen],
        tables=units.tables[runs(units.wire_start, chosen)],
        phase=np.concatenate(phases, dtype=np.float32),
        readout=np.pad(units.readout, [(0, len(wide)), (0, 0), (0, 0)]),
    )


def _main_effects(units: CosineUnits, task: Task) -> np.ndarray:
    """Each unit's main effect at every row of every wire, laid out as `units.tables`."""
    sizes = np.diff(units.wire_start)
    wire_means = _wire_means(units, task)
    means = np.multiply.reduceat(wire_means, units.block_start[:-1]) * np.exp(1j * units.phase)
    means = means.repeat(np.diff(units.block_start), 0)
    of_others = (means / wire_means).astype(np.complex64).repeat(sizes, 0)
    with_cell = np.cos(units.tables) * of_others.real - np.sin(units.tables) * of_others.imag
    return with_cell - means.real.astype(np.float32).repeat(sizes, 0)


def _unit_sums(units: CosineUnits, tables: np.ndarray, probes: Probes) -> np.ndarray:
    """(blocks, 16, probes): the sum over each block's wires of their `tables`."""
    cells = probes.cells
    sums = np.zeros((len(units.phase), cells.row.shape[1], LANES), np.float32)
    wires = (units.block_start, units.wire_start, units.wire_column)
    sum_wires(*wires, np.array(tables).ravel(), cells.row, cells.fraction, sums.ravel())
    return np.ascontiguousarray(sums.swapaxes(1, 2))


def _member_readouts(units: CosineUnits, members: int) -> np.ndarray:
    """(units, members, O), whose mean over the members is the readout."""
    blocks, outputs, _ = units.readout.shape
    is_own = np.arange(blocks)[:, None] * members // blocks == np.arange(members)
    readouts = units.readout.swapaxes(1, 2)[:, :, None] * is_own[:, None, :, None] * np.float32(members)
    return readouts.reshape(-1, members, outputs)


def _columns_of(units: CosineUnits, block: int) -> tuple[int, ...]:
    return tuple(units.wire_column[units.block_start[block] : units.block_start[block + 1]].tolist())


def _choose_blocks(selection: Selection, units: CosineUnits, tolerance: float) -> list[list[int]]:
    """The units of each new block."""
    numbers: dict[tuple[int, ...], int] = {}
    of_block = [numbers.setdefault(_columns_of(units, block), len(numbers)) for block in range(len(units.phase))]
    column_set = np.repeat(of_block, LANES)
    widths = np.diff(units.block_start).repeat(LANES)
    costs = widths * (1 + widths / _WIDTH_OF_DOUBLE_COST)
    blocks: list[list[int]] = []
    cost = 0.0
    while len(selection.chosen) + LANES <= selection.most:
        # Error is worth more time on a cheap model than on one that is slow already.
        if selection.error <= tolerance * (1 + (cost / _COST_OF_DOUBLE_TOLERANCE) ** 3):
            break
        may_join = column_set == column_set[np.argmax(selection.gains() / costs)]
        for _ in range(LANES):
            selection.add_best(np.where(may_join, selection.gains(), -np.inf))
        blocks.append(selection.chosen[-LANES:])
        cost += costs[selection.chosen[-1]]
    return blocks


def _additive(units: CosineUnits, main: np.ndarray, readouts: np.ndarray, grid: Grid) -> Additive:
    """Each member's main effects, under the `readouts` (units, members, O)."""
    table = np.zeros((len(grid.knots), *readouts.shape[1:]))
    for block, own in enumerate(np.split(readouts, len(units.phase))):
        first, end = units.wire_start[units.block_start[block : block + 2]]
        rows = runs(grid.start, np.array(_columns_of(units, block)))
        table[rows] += np.tensordot(main[first:end], own, 1)
    return Additive.of(table.swapaxes(0, 1), grid)


def _packed(units: CosineUnits, blocks: list[list[int]], readouts: np.ndarray, grid: Grid) -> CosineUnits:
    """The chosen units in their new blocks, with the `readouts` (units, members, O)."""
    first_row = units.wire_start[units.block_start]
    tables = []
    for chosen in blocks:
        places = (divmod(unit, LANES) for unit in chosen)
        tables.append(np.stack([units.tables[first_row[old] : first_row[old + 1], lane] for old, lane in places], 1))
    member_readouts = readouts[blocks].transpose(2, 0, 3, 1)
    columns = [list(_columns_of(units, chosen[0] // LANES)) for chosen in blocks]
    packed = CosineUnits.of(columns, grid, np.concatenate(tables), units.phase.ravel()[blocks], member_readouts.mean(0))
    return replace(packed, member_readouts=member_readouts)
