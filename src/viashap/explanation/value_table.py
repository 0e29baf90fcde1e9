"""An explanation's values as a wide table."""

from typing import Any

import numpy as np
import pandas as pd

from viashap.explanation.attributions import Attributions
from viashap.explanation.outputs import each_output, quantity_of_all
from viashap.explanation.predictions import as_prediction, asks_for_prediction, prediction_unit


def value_table(explanation: Attributions, output: Any, unit: str) -> pd.DataFrame:
    batch = explanation.with_row_axis()
    attrs: dict[str, Any] = {"unit": batch.unit, "measured_from": batch.base_name}
    if batch.fidelity is not None:
        attrs["fidelity"] = str(batch.fidelity)
    if asks_for_prediction(unit):
        outputs = [as_prediction(batch, each) for each in each_output(batch, output)]
        values = np.stack([each.values for each in outputs], -1)
        quantity = outputs[0].quantity
        # Each row's predicted class has a base of its own, so the bases go by their class.
        bases: dict[Any, float] = {}
        for each in outputs:
            bases |= dict(zip(each.labels, each.base_values.tolist(), strict=True))
        attrs["unit"] = prediction_unit(batch)
        attrs["base"] = bases if len(bases) > 1 else next(iter(bases.values()))
    elif output is None:
        values = np.atleast_3d(batch.values)
        quantity = quantity_of_all(batch)
    else:
        (chosen,) = each_output(batch, output)
        values = chosen.values[..., None]
        quantity = chosen.quantity

    if values.shape[2] == 1:
        columns = pd.Index(batch.feature_names, name=quantity)
    else:
        columns = pd.MultiIndex.from_product([batch.output_names, batch.feature_names], names=["output", "feature"])
    frame = pd.DataFrame(values.transpose(0, 2, 1).reshape(len(batch), len(columns)), batch.index, columns)
    frame.attrs |= attrs
    return frame
