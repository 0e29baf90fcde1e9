"""The learner of a scorecard."""
