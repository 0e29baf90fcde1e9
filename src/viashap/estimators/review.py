"""What a reviewer asks of a fitted estimator of tables."""

from viashap.estimators.explaining import ExplainingEstimator


class ReviewedEstimator(ExplainingEstimator):
    pass
