"""`viashap demo`."""

from sklearn.datasets import load_breast_cancer

from viashap.cli.held_out import print_score, split_rows
from viashap.cli.training_data import Examples
from viashap.estimators.classifier import ViaShapClassifier

_AUDITED_ROWS = 20


def run_demo() -> None:
    tumours = load_breast_cancer(as_frame=True)
    # With ten columns, the audit can try all 1,024 coalitions.
    X = tumours.data.filter(like="worst")
    y = tumours.target.map(dict(enumerate(tumours.target_names.tolist())))
    train, test = split_rows(Examples(X, y), 0.25, seed=0, by_class=True)
    assert test is not None
    print(f"Fitting {len(train.y)} rows and {X.shape[1]} columns of the Wisconsin breast cancer table.", flush=True)
    model = ViaShapClassifier(random_state=0).fit(train.X, train.y)
    print_score(model, test, "test")

    print("\nOne pass gives a row's score and its reasons.")
    print(model.explain(test.X)[0])

    print(f"\nAre these the true Shapley values? An audit of {_AUDITED_ROWS} rows:")
    print(model.audit(test.X.head(_AUDITED_ROWS)))

    print("\nNext, on your own table: viashap fit data.csv --target COLUMN -o model.viashap")
