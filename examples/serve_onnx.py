"""Serve an exported model with onnxruntime alone: neither torch nor viashap need be installed.

    viashap export model.viashap -o model.onnx
    echo '{"age": 41, "plan": "pro", "income": null}' | python serve_onnx.py model.onnx

Each line of input is a row as JSON, and each line of output its score and reasons. A web handler calls `Model.explain`.
"""

import datetime as dt
import json
import math
import sys
import zoneinfo

import numpy as np
import onnxruntime


class Model:
    def __init__(self, path):
        self.session = onnxruntime.InferenceSession(path)
        self.facts = json.loads(self.session.get_modelmeta().custom_metadata_map["viashap"])

    def explain(self, rows):
        """For each row, a dict with a key for every column: the raw score, the base and each column's value.

        The answer also has the `prediction` or the `points`, if the graph gives them.
        """
        columns = self.facts["columns"]
        inputs = {c["input"]: as_input([row[c["name"]] for row in rows], c) for c in columns}
        if exposure := self.facts.get("exposure"):
            cells = [row[exposure["name"]] if exposure["required"] else row.get(exposure["name"], 1) for row in rows]
            inputs[exposure["input"]] = as_input(cells, {"kind": "number"})
        scores, values, *others = self.session.run(None, inputs)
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
        for output, results in zip(self.session.get_outputs()[2:], others, strict=True):
            for answer, result in zip(answers, results.tolist(), strict=True):
                answer[output.name] = result
        return answers


def as_input(cells, column):
    if column["kind"] in ("category", "text"):
        return np.array(["" if cell is None else str(cell) for cell in cells], dtype=object)
    return np.array([as_number(cell, column) for cell in cells], dtype=np.float64)


def as_number(cell, column):
    if cell in (None, ""):
        return math.nan
    if column["kind"] != "time":
        return float(cell)
    # A time that names no zone is on the clock that the column had in training.
    zone = column.get("zone", 0)
    clock = zoneinfo.ZoneInfo(zone) if isinstance(zone, str) else dt.timezone(dt.timedelta(seconds=zone))
    time = dt.datetime.fromisoformat(cell)
    return time.replace(tzinfo=time.tzinfo or clock).timestamp()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    model = Model(sys.argv[1])
    for line in sys.stdin:
        print(json.dumps(model.explain([json.loads(line)])[0]), flush=True)
