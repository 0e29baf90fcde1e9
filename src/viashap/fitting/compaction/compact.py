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

_FEWEST_TREES = 500  # a smaller forest costs a row less than reading the row does. A tree counts once for each output.
_MOST_UPDATED_TREES = 3000  # three full updates add about as many
# The time grows with the probes, and a quarter as many parts can be chosen.
_PROBES = 2000
_PROBES_OF_AN_UPDATE = 6000
_FEWEST_PROBES = 500  # with several outputs, each probe tells more
_MOST_PROBED_CELLS = 2**25


def compacted(candidate: Candidate, task: Task) -> Candidate:
    """A candidate with about the same scores, whose values cost less."""
    terms: list[Term] = []
    bias = candidate.bias
    for term in candidate.terms:
        compact, more_bias = _compacted_term(term, candidate, task)
        terms += compact
        bias = bias + more_bias
    return replace(candidate, terms=tuple(terms), bias=bias)


def bounded(candidate: Candidate, task: Task, depths: set[int]) -> Candidate:
    """The candidate of an updated model, in which a large forest of one of these `depths` is compacted by force."""
    for number, term in enumerate(candidate.terms):
        if isinstance(term, Trees) and term.depth in depths and len(term.leaves) > _MOST_UPDATED_TREES:
            probes = probes_of(task, candidate, max(_FEWEST_PROBES, _PROBES_OF_AN_UPDATE // task.loss.outputs))
            if probes is not None:
                compact, bias = compact_trees(term, task, probes, is_forced=True)
                terms = (*candidate.terms[:number], *compact, *candidate.terms[number + 1 :])
                return replace(candidate, terms=terms, bias=candidate.bias + bias)
    return candidate


def _compacted_term(term: Term, candidate: Candidate, task: Task) -> tuple[tuple[Term, ...], np.ndarray]:
    outputs = task.loss.outputs
    if isinstance(term, CosineUnits):
        probes = probes_of(task, candidate, _PROBES)
        if probes is not None:
            return compact_units(term, task, probes)
    if isinstance(term, Trees) and len(term.leaves) * outputs >= _FEWEST_TREES:
        count = max(_FEWEST_PROBES, round(_PROBES / outputs**0.5))
        probes = probes_of(task, candidate, count)
        if probes is not None and count * len(term.leaves) * outputs <= _MOST_PROBED_CELLS:
            return compact_trees(term, task, probes)
    return (term,), np.zeros(outputs)
