"""From a table and a target to a model: folds, the training loop, boosting, units and their stack."""
