"""Convolutional networks whose players are patches."""
