"""The steps of the fit of a scorecard. `fitting.scorecard` takes them in turn."""
