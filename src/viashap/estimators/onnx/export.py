"""`model.to_onnx`."""

import os
from importlib.util import find_spec
from typing import TYPE_CHECKING, cast

from sklearn.utils.validation import check_is_fitted

from viashap.files import replacing

if TYPE_CHECKING:
    from viashap.estimators.tabular import TabularEstimator


class OnnxMixin:
    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write one graph from raw columns to the raw `score` and the `values`, for any number of rows.

        Each column is an input of its own name and of shape (rows,): float64 with NaN for missing, or text with ""
        for missing. A date is its seconds since 1970. Running the graph takes onnxruntime alone.
        """
        model = cast("TabularEstimator", self)
        check_is_fitted(model)
        if not all(map(find_spec, ("onnx", "onnxscript"))):
            raise ImportError("ONNX export needs more packages: pip install 'viashap[onnx]'.")
        from viashap.estimators.onnx.graph import build_model

        with replacing(path) as draft:
            draft.write_bytes(build_model(model._scorer, model._target).SerializeToString())
