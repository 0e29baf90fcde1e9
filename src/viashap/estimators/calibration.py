"""`model.calibrate`: probabilities that match held-out rates, from values that still add up to the score."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from viashap.model.base import Model
from viashap.notices import InputError, warn_user

_LEAST_SCALE = 1e-3


def calibrated(model: Model, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Model:
    classes = model.loss.description["classes"]
    if lacking := np.flatnonzero(np.bincount(labels, weights, len(classes)) == 0).tolist():
        raise InputError(
            f"y has no rows of class {classes[lacking[0]]!r}, or none with any weight. Calibrate on a sample "
            "that holds every class at its true rate.",
            parameter="y",
        )
    is_binary, used = scores.ndim == 1, weights > 0
    logits = np.stack([-scores / 2, scores / 2], 1) if is_binary else scores
    scale, shifts = _fit_scale_and_shifts(logits[used], labels[used], weights[used] / weights.max())
    shift = np.diff(shifts) if is_binary else shifts - shifts.mean()
    return replace(model, scale=scale * model.scale, shift=scale * model.shift + shift)


def _fit_scale_and_shifts(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """Minimise the cross-entropy of `scale × logits + shifts`, which is convex."""
    shares = weights / weights.sum()
    targets = _softened(labels, weights, logits.shape[1]) * shares[:, None]
    # Standardised, so that the scale and the shifts are about equally steep.
    centre = shares @ logits
    size = float(np.sqrt(shares @ np.square(logits - centre).mean(1)))
    size = size if size > 1e-9 else 1.0
    standard = (logits - centre) / size

    def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
        log_probabilities = log_softmax(point[0] * standard + point[1:], 1)
        error = np.exp(log_probabilities) * shares[:, None] - targets
        return -(targets * log_probabilities).sum(), np.append((error * standard).sum(), error.sum(0))

    start, least = np.append(size, centre), _LEAST_SCALE * size
    bounds = [(least, None)] + [(None, None)] * len(centre)
    best = minimize(cost, start, jac=True, bounds=bounds, options={"ftol": 1e-14, "gtol": 1e-9}).x
    if best[0] <= least:
        warn_user(
            "The scores do not rank these labels, so calibration has shrunk every value to almost 0. Check that y "
            "belongs to X."
        )
    scale = best[0] / size
    return scale, best[1:] - scale * centre


def _softened(labels: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
    """Platt's targets: each class gives up about one row to the others, so that separable rows get a finite scale."""
    mass = np.bincount(labels, weights, classes)
    one_row = (mass / np.bincount(labels, minlength=classes)).min()
    doubt = (one_row / (mass + 2 * one_row))[labels, None]
    return np.where(labels[:, None] == np.arange(classes), 1 - doubt, doubt / (classes - 1))
