"""`model.calibrate`: probabilities that match held-out rates, from values that still add up to the score."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from viashap.model.base import Model
from viashap.notices import InputError, warn_user

_LEAST_SCALE = 1e-3  # A scale of 0 would erase the values, and one below 0 would turn every reason round.
_LEAST_SPREAD = 1e-9  # Logits that vary less are constant, but for rounding.


def calibrated(model: Model, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Model:
    """`model`, with the scale and the shift under which its raw `scores` predict the class numbers `labels` best."""
    classes = model.loss.description["classes"]
    is_lacking = np.bincount(labels, weights, len(classes)) == 0
    if is_lacking.any():
        raise InputError(
            f"y has no rows of class {classes[is_lacking.argmax()]!r}, or none with any weight. Calibrate on a sample "
            "that holds every class at its true rate.",
            parameter="y",
        )
    is_binary = scores.ndim == 1
    logits = np.stack([-scores / 2, scores / 2], 1) if is_binary else scores
    is_used = weights > 0
    # An offset is added to the raw score as it is, so a model with one is only shifted.
    may_scale = model.record is None or model.record.offset_column is None
    scale, shifts = _fit_scale_and_shifts(logits[is_used], labels[is_used], weights[is_used] / weights.max(), may_scale)
    shift = np.diff(shifts) if is_binary else shifts - shifts.mean()
    return replace(model, scale=scale * model.scale, shift=scale * model.shift + shift)


def _fit_scale_and_shifts(
    logits: np.ndarray, labels: np.ndarray, weights: np.ndarray, may_scale: bool
) -> tuple[float, np.ndarray]:
    """Minimise the cross-entropy of `scale × logits + shifts`, which is convex."""
    shares = weights / weights.sum()
    targets = _smoothed_labels(labels, weights, logits.shape[1]) * shares[:, None]

    # The logits are standardised, so that the loss is about as steep in the scale as in the shifts.
    centre = shares @ logits
    spread = float(np.sqrt(shares @ np.square(logits - centre).mean(1)))
    if spread <= _LEAST_SPREAD:
        spread = 1.0
    standard = (logits - centre) / spread

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        log_probabilities = log_softmax(point[0] * standard + point[1:], 1)
        errors = np.exp(log_probabilities) * shares[:, None] - targets
        gradient = np.append((errors * standard).sum(), errors.sum(0))
        return -(targets * log_probabilities).sum(), gradient

    unchanged = np.append(spread, centre)
    least_scale = _LEAST_SCALE * spread
    scale_bounds = (least_scale, None) if may_scale else (spread, spread)
    bounds = [scale_bounds] + [(None, None)] * len(centre)
    best = minimize(loss_and_gradient, unchanged, jac=True, bounds=bounds, options={"ftol": 1e-14, "gtol": 1e-9}).x
    if best[0] <= least_scale:
        warn_user(
            "The scores do not rank these labels, so calibration has shrunk every value to almost 0. Check that y "
            "belongs to X."
        )
    scale = best[0] / spread
    return scale, best[1:] - scale * centre


def _smoothed_labels(labels: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
    """Platt's targets: each class gives up about one row to the others, so that separable rows get a finite scale."""
    class_weight = np.bincount(labels, weights, classes)
    one_row = (class_weight / np.bincount(labels, minlength=classes)).min()
    given_up = (one_row / (class_weight + 2 * one_row))[labels, None]
    is_own = labels[:, None] == np.arange(classes)
    return np.where(is_own, 1 - given_up, given_up / (classes - 1))
