"""What a model's files hold of a clinic's patients. `docs/privacy.md` states it."""

import numpy as np
import onnx
import pandas as pd
import pytest
import safetensors.numpy

from viashap import Exact, ViaShapClassifier

pytestmark = pytest.mark.filterwarnings("ignore::viashap.ViaShapWarning")

PEOPLE = 300
_rng = np.random.default_rng(0)
SURNAMES = np.array(["".join(letters) for letters in _rng.choice(list("bcdfgklmnprstvz"), (PEOPLE, 8))])
IS_ILL = _rng.random(PEOPLE) < 0.4


def clinic(visits):
    """A row for each visit, its diagnosis, and its patient."""
    who = np.arange(PEOPLE).repeat(visits)
    findings = np.where(IS_ILL[who], "high fever", "no findings")
    X = pd.DataFrame(
        {
            "contact": [f"{name}@mail.example" for name in SURNAMES[who]],
            "patient_no": 7_310_000 + 13 * who,
            "note": [f"Mr {name} seen today, {finding}" for name, finding in zip(SURNAMES[who], findings, strict=True)],
            "salary": np.random.default_rng(1).lognormal(10.5, 0.5, len(who)).round(2),
        }
    )
    return X, IS_ILL[who], who


def names_in(content):
    return [name for name in SURNAMES if name.encode() in content]


@pytest.mark.parametrize("backbone", [Exact(effort="quick"), "scorecard"], ids=["exact", "scorecard"])
def test_no_file_holds_a_name_and_no_name_moves_a_score(backbone, tmp_path):
    X, y, _ = clinic(visits=6)
    checkpoint = None if backbone == "scorecard" else tmp_path / "checkpoint"
    model = ViaShapClassifier(backbone, random_state=0, checkpoint=checkpoint).fit(X, y)
    model.save(tmp_path / "model")
    model.to_onnx(tmp_path / "graph")
    if backbone == "scorecard":
        (tmp_path / "query").write_text(model.to_sql("visits"), encoding="utf-8")
    for path in tmp_path.iterdir():
        assert not names_in(path.read_bytes()), path.name
    assert not model.explain(X).values[:, :2].any()


def test_with_groups_a_word_needs_five_subjects(tmp_path):
    X, y, who = clinic(visits=6)
    X = X[["note", "salary"]].assign(note=X.note + np.select([who < 4, who < 9], [" quixotic", " jejune"], ""))
    model = ViaShapClassifier(Exact(effort="quick"), text_features=["note"], random_state=0).fit(X, y, groups=who)
    words = set(model.top_words("note", 1000).word)
    assert words == {"mr", "seen", "today", "high", "fever", "no", "findings", "jejune"}
    model.save(tmp_path / "model")
    assert b"quix" not in (tmp_path / "model").read_bytes()


def test_a_word_needs_five_rows_however_often_they_repeat_it():
    X, y, who = clinic(visits=1)
    X = X[["note"]].assign(note=X.note + np.select([who < 4, who < 9], [" quixote quixotes quixotic", " jejune"], ""))
    (lexicon,) = ViaShapClassifier(Exact(effort="quick"), random_state=0).fit(X, y).model_.encoder.lexicons
    assert " jejune " in lexicon.pieces
    assert not any("qui" in piece for piece in lexicon.pieces)


@pytest.mark.parametrize("backbone", [Exact(effort="quick"), "scorecard"], ids=["exact", "scorecard"])
def test_no_salary_stands_in_the_file_or_the_graph(backbone, tmp_path):
    X = clinic(visits=1)[0][["salary"]]
    model = ViaShapClassifier(backbone, random_state=0).fit(X, X.salary + 9000 * IS_ILL > 40_000)
    model.save(tmp_path / "model")
    model.to_onnx(tmp_path / "graph")
    (column,) = model.model_.encoder.columns
    constants = [
        each.t for node in onnx.load(tmp_path / "graph").graph.node for each in node.attribute if each.t.raw_data
    ]
    arrays = [*safetensors.numpy.load_file(tmp_path / "model").values(), *map(onnx.numpy_helper.to_array, constants)]
    stored = np.concatenate([[column.centre, column.low, column.high, *column.ends], *map(np.ravel, arrays)])
    assert np.count_nonzero((stored > 10_000) & (stored < 200_000)) > 5
    assert not np.isin(X.salary, stored).any()
