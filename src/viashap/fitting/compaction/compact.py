"""Which terms of an ensemble are compacted, and on how many probes."""

from dataclasses import replace

import numpy as np

from viashap.fitting.compaction.probes import probes_of
from viashap.fitting.compaction.trees import compact_trees
from viashap.fitting.compaction.units import compact_units
from viashap.fitting.learner import Candidate, Task
from viashap.terms.base import Term
from viashap.terms.cosine_units import CosineUnits
from viashap.terms.trees import Trees

# A smaller forest costs a row less than reading the row does. A tree counts once for each output.
_FEWEST_TREES = 1000
_MOST_UPDATED_TREES = 3000  # about as many as a fit keeps on a large, clean table
# The probes must outnumber the parts, and the time grows with the probes times the square of the parts.
_PROBES_A_PART = 3
_FEWEST_PROBES = 2000
_MOST_PROBED_CELLS = 2**26


def compacted(candidate: Candidate, task: Task) -> Candidate:
    """A candidate with about the same scores, whose values cost less. Its trees must be one term, and its units too."""
    terms: list[Term] = []
    bias = candidate.bias
    for term in candidate.terms:
        compact, more_bias = _compacted_term(term, candidate, task)
        terms += compact
        bias = bias + more_bias
    return replace(candidate, terms=tuple(terms), bias=bias)


def bounded(candidate: Candidate, task: Task) -> Candidate:
    """The candidate of an updated model, whose forest is compacted by force once it has grown large."""
    for number, term in enumerate(candidate.terms):
        if isinstance(term, Trees) and len(term.leaves) > _MOST_UPDATED_TREES:
            probes = probes_of(
                task, candidate, max(_FEWEST_PROBES, _probe_count(len(term.leaves)) // task.loss.outputs)
            )
            if probes is not None:
                compact, bias = compact_trees(term, task, probes, is_forced=True)
                terms = (*candidate.terms[:number], *compact, *candidate.terms[number + 1 :])
                return replace(candidate, terms=terms, bias=candidate.bias + bias)
    return candidate


def _compacted_term(term: Term, candidate: Candidate, task: Task) -> tuple[tuple[Term, ...], np.ndarray]:
    outputs = task.loss.outputs
    if isinstance(term, CosineUnits):
        probes = probes_of(task, candidate, _probe_count(term.phase.size))
        if probes is not None:
            return compact_units(term, task, probes)
    if isinstance(term, Trees) and len(term.leaves) * outputs >= _FEWEST_TREES:
        count = min(_probe_count(len(term.leaves)), _MOST_PROBED_CELLS // (len(term.leaves) * outputs))
        probes = probes_of(task, candidate, count) if count >= _FEWEST_PROBES / outputs**0.5 else None
        if probes is not None:
            return compact_trees(term, task, probes)
    return (term,), np.zeros(outputs)


def _probe_count(parts: int) -> int:
    return max(_FEWEST_PROBES, min(_PROBES_A_PART * parts, _MOST_PROBED_CELLS // parts))
