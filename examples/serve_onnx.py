"""Serve an exported model with onnxruntime alone: neither torch nor viashap need be installed.

    viashap export model.viashap -o model.onnx
    echo '{"age": 41, "plan": "pro", "income": null}' | python serve_onnx.py model.onnx

Each line of input is a row as JSON, and each line of output its score and reasons. A web handler calls `Model.explain`.
"""

import datetime as dt
import json
import math
import sys

import numpy as np
import onnxruntime


class Model:
    def __init__(self, path):
        self.session = onnxruntime.InferenceSession(path)
        self.facts = json.loads(self.session.get_modelmeta().custom_metadata_map["viashap"])

    def explain(self, rows):
        """For each row, a dict with a key for every column: the raw score, the base and each column's value.

        If the model was fitted with an exposure, the answer also has the `prediction`: the rate times the row's own.
        """
        columns = self.facts["columns"]
        inputs = {c["input"]: as_input([row[c["name"]] for row in rows], c["kind"]) for c in columns}
        if exposure := self.facts.get("exposure"):
            inputs[exposure["input"]] = as_input([row.get(exposure["name"], 1) for row in rows], "number")
        scores, values, *predictions = self.session.run(None, inputs)
        answers = [
            {
                "of": self.facts["output_names"],
                "unit": self.facts["unit"],
                "score": score.tolist(),
                "base": np.reshape(self.facts["base"], np.shape(score)).tolist(),
                "values": {column["name"]: value.tolist() for column, value in zip(columns, own, strict=True)},
            }
            for score, own in zip(scores, values, strict=True)
        ]
        if exposure:
            for answer, prediction in zip(answers, predictions[0].tolist(), strict=True):
                answer["prediction"] = prediction
        return answers


def as_input(cells, kind):
    if kind in ("category", "text"):
        return np.array(["" if cell is None else str(cell) for cell in cells], dtype=object)
    read = seconds if kind == "time" else float
    return np.array([math.nan if cell in (None, "") else read(cell) for cell in cells], dtype=np.float64)


def seconds(text):
    time = dt.datetime.fromisoformat(text)
    return time.replace(tzinfo=time.tzinfo or dt.UTC).timestamp()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    model = Model(sys.argv[1])
    for line in sys.stdin:
        print(json.dumps(model.explain([json.loads(line)])[0]), flush=True)
