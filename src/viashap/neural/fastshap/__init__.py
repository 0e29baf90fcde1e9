"""The rival explainer: a second network, trained after the model."""
