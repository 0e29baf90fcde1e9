"""The estimators of images."""
