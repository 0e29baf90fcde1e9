"""Shapley values of any game, and measures of how close two sets of values are.

A game is a function from coalitions, a boolean array (K, players), to their worth, an array (K, ...). The trailing
axes are so many games solved at once, such as rows and outputs.
"""

from viashap.games.enumeration import enumerate_shapley
from viashap.games.fidelity import cosine, r2, spearman
from viashap.games.kernel import kernel_shap

__all__ = ["cosine", "enumerate_shapley", "kernel_shap", "r2", "spearman"]
