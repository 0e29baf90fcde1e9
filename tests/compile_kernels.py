"""`python -m tests.compile_kernels` fills Numba's cache once, which each process of the tests would otherwise do."""

import numpy as np

from tests.estimators.tiny import BACKBONES, classifier
from viashap import ViaShapClassifier

if __name__ == "__main__":
    X = np.random.default_rng(0).normal(size=(50, 3))
    for backbone in BACKBONES:
        classifier(backbone, validation_fraction=None).fit(X, X[:, 0] > 0).predict(X)
    classifier(validation_fraction=None).fit(X, X[:, 0] > 0).explain(X, "population")
    ViaShapClassifier("scorecard").fit(X, X[:, 0] > 0)
