import numpy as np
import pandas as pd
import pytest

from tests.report.pages import drawn_text, fit, table_with
from viashap.report import write_report

pytestmark = pytest.mark.filterwarnings("ignore::viashap.ViaShapWarning")


def test_a_report_prints_no_name_no_note_and_no_rare_cell(tmp_path):
    rng = np.random.default_rng(0)
    names = ["".join(rng.choice(list("bcdfgklmnprstvz"), 8)) for _ in range(60)]
    people = np.repeat(names, [1, 2, 3, 4] * 15)
    y = rng.random(150) < 0.4
    X = pd.DataFrame(
        {
            "doctor": np.where(np.arange(150) < 100, people, "Dr Common"),
            "note": [
                f"Mr {name} seen with {'fever' if ill else 'nothing'}" for name, ill in zip(people, y, strict=True)
            ],
            "salary": rng.integers(2000, 9000, 150) * 10 + 7,
        },
        index=[f"{name}@mail.example" for name in people],
    )
    model = fit(X, y, text_features=["note"], categorical_features=["doctor"]).set_reference(X[:1])
    write_report(model, X, y, tmp_path / "r.html", segment="doctor", protected=X.index, compare=X)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    shown = page + drawn_text(page)
    assert [name for name in names if name[:6] in shown] == []
    assert "Dr Common" in table_with(page, "Contents").Contents["doctor"]
    assert "salary = about " in shown
    cells = table_with(page, "Contents").Contents["salary"] + drawn_text(page)
    assert [salary for salary in X.salary if str(salary) in cells] == []
