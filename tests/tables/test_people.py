"""Which columns are left out because they name people or rows, and which honest ones are not."""

import numpy as np
import pandas as pd
import pytest

from viashap.tables.encoder import Encoder
from viashap.tables.table import as_table

pytestmark = pytest.mark.filterwarnings("ignore::viashap.ColumnWarning")

ROWS = 1200
_rng = np.random.default_rng(0)
WORDS = ["".join(letters).title() for letters in _rng.choice(list("bcdfgklmnprstvz"), (ROWS, 7))]
NOISE = _rng.normal(size=ROWS)


def visits(count):
    """Each row's subject, of whom each has `count` rows."""
    return np.arange(ROWS) // count


def written(pattern, count):
    return [pattern.format(n=subject * 7 + 1000, word=WORDS[subject]) for subject in visits(count)]


def fit(name, cells, other=NOISE, may_expand=True, **given):
    table = as_table(pd.DataFrame({name: cells, "other": other}))
    return Encoder.fit(table, np.ones(ROWS), may_expand=may_expand, **given)


@pytest.mark.parametrize("may_expand", [True, False])
@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("c", written("{word}@mail.example", 40)),
        ("c", pd.Categorical(written("{word} <{n}@mail.example>", 40))),
        ("c", written("{n}@mail.example", 40)),
        ("c", written("+4915112{n}", 40)),
        ("c", written("(555) 010-{n}", 40)),
        ("c", written("078-05-{n}", 40)),
        ("c", written("Maria {word}", 40)),
        ("c", written("{word}, Mr. {word}", 1)),
        ("c", written("Xo {word}", 3)),
        ("Name", written("{word} {word}", 3)),
        ("lastName", written("{word}", 40)),
        ("mobile", written("0151 12{n}", 40)),
        ("phone_no", visits(40) + 5_550_100_000),
        ("PatientID", visits(40) ** 2),
        ("customer", written("C{n}", 8)),
        ("account_no", visits(3) ** 2),
    ],
    ids=lambda each: each if isinstance(each, str) else str(each[0]),
)
def test_a_column_that_names_people_is_left_out_whole(name, cells, may_expand):
    encoder = fit(name, cells, may_expand=may_expand)
    assert encoder.left_out == {0: "person"}
    assert not encoder.varies[0]
    assert not encoder.may_print(0, cells[0])
    assert str(cells[-1]) not in str(encoder.to_dict())


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("c", [*written("{word}", 1)[:900], *written("{word}", 6)[:300]]),
        ("c", written("{word}", 2)),
        ("c", np.arange(ROWS)),
        ("c", _rng.permutation(5 * ROWS)[:ROWS]),
        ("order_id", np.arange(ROWS) ** 3),
        ("Unnamed: 0", np.arange(ROWS) % 900),
    ],
)
def test_a_column_that_names_rows_is_left_out(name, cells):
    assert fit(name, cells).left_out == {0: "id"}


def test_a_subjects_code_is_known_by_what_its_rows_share():
    codes = written("{word}", 3)
    assert not fit("c", codes, target=NOISE > 0).left_out
    assert fit("c", codes, target=NOISE[visits(3)] > 0).left_out
    assert fit("c", written("{word}", 8), target=NOISE[visits(8)]).left_out
    assert fit("c", codes, other=NOISE[visits(3)]).left_out
    assert fit("c", written("{word}", 30), groups=visits(30)).left_out
    assert not fit("c", written("{word}", 30), groups=visits(400)).left_out


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("c", [WORDS[min(rank, 400)] for rank in _rng.zipf(1.2, ROWS)]),
        ("region", written("{word}", 2)),
        ("team_name", written("{word} Rovers", 10)),
        ("product_full_name", written("{word}", 40)),
        ("customer", written("{word}", 100)),
        ("subject", written("{word}", 40)),
        ("phone", written("Model {word} 5", 30)),
        ("email", np.where(NOISE > 0, "yes", "no")),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_an_honest_column_keeps_every_level(name, cells):
    assert set(fit(name, cells, target=NOISE > 0).columns[0].levels) == set(cells)


@pytest.mark.parametrize(("name", "cells"), [("day", np.arange(ROWS)), ("paid", np.arange(ROWS) ** 2)])
def test_steps_of_time_and_amounts_may_all_differ(name, cells):
    assert fit(name, cells).varies[0]


def test_a_level_of_one_persons_many_rows_is_not_stored_if_another_column_names_them():
    addresses = written("{n} High Street", 6)
    assert len(fit("c", addresses).columns[0].levels) == ROWS / 6
    assert fit("c", addresses, other=written("{word}@mail.example", 6)).left_out == {0: "id", 1: "person"}


def test_job_titles_are_text_though_they_are_written_as_names_are():
    assert fit("c", written("{word} Manager", 1)).columns[0].kind == "text"


def test_the_user_can_keep_a_column():
    assert fit("c", np.arange(ROWS), quantities=[0]).varies[0]
    assert len(fit("c", written("{word}@mail.example", 40), categorical_features=["c"]).columns[0].levels) == 30
    assert fit("c", written("{word}@mail.example", 1), categorical_features=["c"]).left_out


@pytest.mark.parametrize("pattern", ["{word}", "{word}@mail.example", "Mr {word} was seen today"])
@pytest.mark.parametrize("named_rows", [30, 500])
def test_people_among_honest_levels_are_not_stored(pattern, named_rows):
    cells = [*written(pattern, 1)[:named_rows], *np.resize(["unknown", "web"], ROWS - named_rows)]
    encoder = fit("c", cells, may_expand=False)
    assert encoder.columns[0].levels == ("unknown", "web")
    assert [encoder.may_print(0, cell) for cell in (cells[0], "web", None)] == [False, True, True]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (written("${n:,}", 10), "number"),
        (written("{n}.25", 1), "number"),
        (pd.date_range("2020-01-01", periods=ROWS).astype(str)[visits(10)], "time"),
        (written("{n}", 10), "category"),
        (written("{n}.25", 10), "category"),
    ],
)
def test_dates_and_amounts_of_the_category_type_are_no_levels_but_codes_are(cells, kind):
    assert fit("c", pd.Categorical(cells)).columns[0].kind == kind


@pytest.mark.parametrize(
    ("cells", "ends"),
    [
        (np.linspace(18_342.17, 171_203.5, ROWS), (18_000, 172_000)),
        (np.arange(ROWS) % 63 + 18, (18, 80)),
        (np.resize([0.1, 0.3], ROWS), (0.1, 0.3)),
        (np.append(np.linspace(3.21, 99, ROWS - 1), 1.7e308), (3, 1.7e308)),
    ],
)
def test_the_stored_ends_of_a_column_are_round(cells, ends):
    encoder = fit("c", cells).with_round_ends()
    assert Encoder.from_dict(encoder.to_dict()).columns[0].ends == ends
