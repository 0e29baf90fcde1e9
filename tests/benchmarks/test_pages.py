"""The committed pages say what the committed records hold."""

import shutil

import pandas as pd
import pytest
from matplotlib.figure import Figure

from benchmarks import arena, results
from benchmarks.overview import __main__ as overview
from benchmarks.recording import RECORDS, Records


@pytest.fixture(autouse=True)
def unsaved_figures(monkeypatch):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)


@pytest.mark.parametrize(("drawer", "command"), [(overview, "overview"), (results, "results")])
def test_a_page_is_as_its_records_would_draw_it(drawer, command, tmp_path):
    page = shutil.copy(drawer.PAGE, tmp_path)
    drawer.main(["--page", page])
    drawn = (tmp_path / drawer.PAGE.name).read_text(encoding="utf-8")
    assert drawn == drawer.PAGE.read_text(encoding="utf-8"), f"run python -m benchmarks.{command}"


def test_ratings_older_than_the_errors_are_refused(tmp_path, capsys):
    fits = Records(shutil.copytree(RECORDS, tmp_path / "records") / "arena.jsonl", ())
    first, *others = fits.read()
    fits.rewrite([first | {"error": first["error"] + 1e-4}, *others])
    with pytest.raises(SystemExit):
        overview.main(["--records", str(fits.path.parent), "--page", shutil.copy(overview.PAGE, tmp_path)])
    assert "older than its errors" in capsys.readouterr().err


def test_standings_follow_the_odds_of_a_win_and_one_processors_times():
    tables = list("abcd")
    errors = {"RF (default)": [2, 2, 2, 1], "CAT (default)": [1, 1, 1, 2]}
    published = pd.DataFrame(
        {"name": table, "method": method, "error": error, "fit_seconds": 10 * (1 + tables.index(table))}
        for method, each in errors.items()
        for table, error in zip(tables, each, strict=True)
    )
    ours = {"name": tables, "model": "normal", "error": 1.5, "fit_seconds": [1, 2, 3, 100], "processor": list("xxxy")}
    unfinished = {"name": ["a"], "model": "best", "error": 0, "fit_seconds": 1, "processor": "x"}
    found = pd.DataFrame(arena.standings(pd.concat(map(pd.DataFrame, [ours, unfinished])), published))
    # Odds of 3 to 1 are 400·log10(3) = 191 points. Winning half of all duels lies midway.
    assert found.set_index("model").elo.to_dict() == {"RF (default)": 1000, "CAT (default)": 1191, "normal": 1095}
    assert found.median_fit_seconds.tolist() == [20, 20, 2]
