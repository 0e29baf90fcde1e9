"""`model.to_onnx`."""


class OnnxMixin:
    pass
