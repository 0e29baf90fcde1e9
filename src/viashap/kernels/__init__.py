"""Numba code for the CPU. Each operation has a plain torch twin: its test oracle, and its GPU and ONNX path."""
