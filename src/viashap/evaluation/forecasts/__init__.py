"""Predictions beside outcomes, one class for each field's way of judging them."""
