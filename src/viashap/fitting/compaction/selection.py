"""Forward selection for least squares, by inner products.

Each step adds one feature, and takes what it explains out of the target and out of all other features. So the gain of
each feature that is left is known exactly (Chen, Billings and Luo, 1989).
"""

import numpy as np
from scipy.linalg import solve_triangular

_RIDGE = 1e-4  # of a feature's own square: it keeps float32's rounding from passing for a new direction
# Most features are never chosen. The inner products of the likeliest are found together, in about the time of two.
_FEATURES_AT_ONCE = 32


class Selection:
    """`features` is (F, rows) and `target` is (rows, O). Both have a mean of 0 over the rows."""

    def __init__(self, features: np.ndarray, target: np.ndarray, most: int) -> None:
        self.chosen: list[int] = []
        self.most = most
        self._features = features
        self._inner_products: dict[int, np.ndarray] = {}  # of some features, with all the features
        squares = np.einsum("fb,fb->f", features, features)
        self._least_squares = squares * np.float32(_RIDGE) + np.float32(1e-30)
        self._squares = squares + self._least_squares  # of what is left of each feature
        self._products = (features @ target.astype(np.float32)).astype(float)  # of that with the target
        self._squared_error = float(np.square(target).sum())
        self._directions = np.zeros((most, len(features)), np.float32)  # each feature along each chosen direction

    @property
    def error(self) -> float:
        """The squared error that a new row should have, by generalised cross-validation."""
        rows = self._features.shape[1]
        return self._squared_error / rows / (1 - len(self.chosen) / rows) ** 2

    def gains(self) -> np.ndarray:
        """By how much each feature would lower the squared error; −1 for those that are chosen."""
        gains = np.square(self._products).sum(1) / np.maximum(self._squares, self._least_squares)
        gains[self.chosen] = -1
        return gains

    def add_best(self, gains: np.ndarray) -> None:
        """Add the feature that is the best by these `gains`."""
        feature = int(np.argmax(gains))
        if feature not in self._inner_products:
            likeliest = np.argsort(-gains, kind="stable")[:_FEATURES_AT_ONCE].tolist()
            wanted = [each for each in likeliest if each not in self._inner_products]
            self._inner_products |= zip(wanted, self._features[wanted] @ self._features.T, strict=True)
        count = len(self.chosen)
        earlier = self._directions[:count]
        length = np.sqrt(max(self._squares[feature], self._least_squares[feature]))
        direction = (self._inner_products.pop(feature) - earlier[:, feature] @ earlier) / np.float32(length)
        direction[feature] = length
        explained = self._products[feature] / length
        self._directions[count] = direction
        self._squares -= np.square(direction)
        self._products -= np.outer(direction, explained)
        self._squared_error -= float(explained @ explained)
        self.chosen.append(feature)

    def weights(self, targets: np.ndarray) -> np.ndarray:
        """(chosen, K): the least-squares weights of the chosen features, for any `targets` (rows, K)."""
        root = np.triu(self._directions[: len(self.chosen), self.chosen]).astype(float)
        products = self._features[self.chosen] @ targets.astype(np.float32)
        return solve_triangular(root, solve_triangular(root, products, trans="T"))
