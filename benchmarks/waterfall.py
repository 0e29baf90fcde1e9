"""Redraw `docs/figures/waterfall.png`: one held-out customer of IBM's Telco churn table.

python -m benchmarks.waterfall --data FOLDER
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.datasets import load_split
from viashap import ViaShapClassifier

FIGURE = Path(__file__).parents[1] / "docs" / "figures" / "waterfall.png"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of <table>.parquet files; without it, OpenML")
    split = load_split("telco_customer_churn", parser.parse_args().data)
    model = ViaShapClassifier(random_state=0).fit(split.train.X, np.where(split.train.y, "churn", "stay"))
    explanation = model.explain(split.test.X)[model.predict(split.test.X) == "churn"]
    # The likely leaver with the strongest reason to stay shows both colours.
    row = explanation.to_frame("stay").max(axis=1).argmax()
    ax = explanation[row].plot.waterfall(output="churn", top=7)
    ax.figure.savefig(FIGURE, dpi=130, metadata={"Software": None})


if __name__ == "__main__":
    main()
