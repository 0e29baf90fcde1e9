"""`viashap demo`."""

from sklearn.datasets import load_breast_cancer

from viashap.cli.held_out import print_validation
from viashap.estimators.classifier import ViaShapClassifier

_AUDITED_ROWS = 20


def run_demo() -> None:
    tumours = load_breast_cancer(as_frame=True)
    # Ten columns keep the audit quick, and the explanation on one screen.
    X = tumours.data.filter(like="worst")
    y = tumours.target.map(dict(enumerate(tumours.target_names.tolist())))
    print(f"Fitting {len(y)} rows and {X.shape[1]} columns of the Wisconsin breast cancer table.", flush=True)
    model = ViaShapClassifier(random_state=0).fit(X, y)
    print_validation(model)

    print("\nOne pass gives a row's score and its reasons.")
    print(model.explain(X)[0])

    print(f"\nAre these the true Shapley values? An audit of {_AUDITED_ROWS} rows:")
    print(model.audit(X.sample(_AUDITED_ROWS, random_state=0)))

    print("\nNext, on your own table: viashap fit data.csv --target COLUMN -o model.viashap")
