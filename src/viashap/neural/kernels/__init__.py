"""Numba code for the networks' layers. Each has a plain torch form: its test oracle, and its GPU and ONNX path."""
