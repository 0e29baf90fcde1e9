"""The linear learner: a penalised GLM."""
