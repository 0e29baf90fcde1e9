"""Another model's predictions of the same rows, in the order of our model's classes or targets."""

from typing import Any, cast

import narwhals as nw
import numpy as np
import pandas as pd

from viashap.estimators.tabular import TabularEstimator
from viashap.losses.log_loss import LogLoss
from viashap.losses.target_cells import target_columns
from viashap.model.base import Model
from viashap.notices import InputError
from viashap.report.fingerprints import model_fingerprint
from viashap.tables.selection import some
from viashap.tables.table import Table


def challenger_facts(challenger: Any) -> dict[str, str]:
    if not _is_model(challenger):
        return {"Challenger": "predictions that were given as numbers"}
    steps = ", then ".join(type(step).__name__ for _, step in getattr(challenger, "steps", []))
    kind = type(challenger).__name__
    facts = {"Challenger": f"{kind}: {steps}" if steps else kind}
    if isinstance(challenger, TabularEstimator):
        facts["Its fingerprint"] = model_fingerprint(challenger.model_)
    return facts


def challenger_predictions(challenger: Any, X: Any, table: Table, model: Model) -> np.ndarray:
    """(B, classes) probabilities, or (B, targets) predictions. `challenger` is a fitted model, or its predictions."""
    loss = model.loss
    given = challenger
    if _is_model(challenger):
        given = _predict(challenger, X, table, model)
    elif not np.iterable(challenger) or isinstance(challenger, str):
        raise _refusal(f"must have predict_proba or predict, or be the predictions, and is a {type(given).__name__}")
    predicted, _ = target_columns(given, table.n_rows, "The challenger's prediction")
    if loss.has_classes:
        return _in_class_order(predicted, getattr(challenger, "classes_", None), cast(LogLoss, loss))
    if predicted.shape[1] != loss.outputs:
        raise _refusal(f"predicts {predicted.shape[1]} targets, and the model {loss.outputs}")
    return predicted


def _is_model(challenger: Any) -> bool:
    return hasattr(challenger, "predict_proba") or hasattr(challenger, "predict")


def _predict(challenger: Any, X: Any, table: Table, model: Model) -> Any:
    method = "predict"
    has_classes = hasattr(challenger, "classes_")
    if model.loss.has_classes and hasattr(challenger, "predict_proba"):
        method = "predict_proba"
    elif model.loss.has_classes and has_classes:
        raise _refusal("gives labels and no probabilities. Wrap it in scikit-learn's CalibratedClassifierCV")
    elif has_classes:
        raise _refusal("is a classifier, and the model is not")
    try:
        if isinstance(challenger, TabularEstimator) and challenger.model_.loss.has_log_link:
            return challenger.model_.loss.prediction(challenger.raw_score(X))  # Its `predict` may give totals.
        return getattr(challenger, method)(_its_columns(challenger, X, table, model))
    except Exception as error:  # each library has its own classes
        raise _refusal(
            f"could not score X ({type(error).__name__}: {str(error).strip()}). If it needs other columns or another "
            "encoding, pass its predictions in its place"
        ) from error


def _its_columns(challenger: Any, X: Any, table: Table, model: Model) -> Any:
    """`X` may hold more, such as a protected column, which most libraries would refuse."""
    if table.names is None or isinstance(challenger, TabularEstimator):
        return X
    wanted = [str(name) for name in getattr(challenger, "feature_names_in_", getattr(challenger, "feature_names_", []))]
    if not wanted or not set(wanted) <= set(table.names):
        has_our_width = getattr(challenger, "n_features_in_", None) == len(model.encoder.names)
        wanted = model.encoder.names if has_our_width and set(model.encoder.names) <= set(table.names) else table.names
    positions = [table.names.index(name) for name in wanted]
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, positions]
    if isinstance(frame := nw.from_native(X, pass_through=True), nw.DataFrame):
        return frame.select(wanted).to_native()
    return pd.DataFrame({table.names[position]: table.columns[position] for position in positions}).infer_objects()


def _in_class_order(chances: np.ndarray, classes: Any, loss: LogLoss) -> np.ndarray:
    count = len(loss.classes)
    if chances.shape[1] == 1 and count == 2:
        chances = np.concatenate([1 - chances, chances], 1)
    if chances.shape[1] != count:
        raise _refusal(f"gives {chances.shape[1]} numbers a row, and the model has {count} classes")
    is_wrong = (chances < 0).any(1) | (np.abs(chances.sum(1) - 1) > 1e-3)  # Rounded probabilities pass.
    if is_wrong.any():
        row = is_wrong.argmax()
        raise _refusal(f"gives {chances[row].tolist()} in row {row}, which are not probabilities that add up to 1")
    if classes is None:
        return chances
    labels = pd.Series(list(classes)).tolist()
    places = [loss.number_of(label) for label in labels]
    if set(places) == set(range(count)):
        return chances[:, np.argsort(np.array(places))]
    if labels == list(range(count)):  # XGBoost takes only these, and a LabelEncoder numbers classes in our order
        return chances
    raise _refusal(f"has the classes {some(labels)}, and the model has {some(loss.description['classes'])}")


def _refusal(problem: str) -> InputError:
    return InputError(f"The challenger {problem}.", parameter="challenger")
