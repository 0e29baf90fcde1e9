"""A tabular model as one ONNX graph."""
