"""An explanation as shap's own object, for shap's plots."""

from typing import Any

import numpy as np

from viashap.explanation.attributions import Attributions
from viashap.explanation.columns import read_column
from viashap.explanation.outputs import one_output
from viashap.explanation.wording import cell_text


def import_shap() -> Any:
    try:
        import shap
    except ImportError as error:
        raise ImportError("to_shap() needs the shap library: pip install 'viashap[shap]'.") from error
    return shap


def shap_explanation(explanation: Attributions, output: Any) -> Any:
    batch = explanation.with_row_axis()
    values = batch.values
    base = batch.base_values
    names = None
    if output is not None:
        chosen = one_output(batch, output)
        values = chosen.values
        base = chosen.base_values
    elif values.ndim == 3:
        names = [str(name) for name in batch.output_names]
    result = import_shap().Explanation(
        values.copy(), base.copy(), _plottable(batch), feature_names=list(batch.feature_names), output_names=names
    )
    return result[0] if explanation.is_one_row else result


def _plottable(batch: Attributions) -> np.ndarray:
    """shap sorts a column's cells, so each column must be all numbers or all text."""
    data = batch.data.copy()
    if data.dtype == object:
        for position in range(data.shape[1]):
            column = read_column(batch, position)
            if column.kind == "time":
                data[:, position] = [cell_text(cell) for cell in data[:, position]]
            else:
                data[:, position] = column.numbers if column.kind == "number" else column.texts()
    return data
