"""The model file: its container, its JSON, and the models in it."""
