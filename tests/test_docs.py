"""The manual's examples run, its commands parse, its links lead somewhere, and it leaves out no page or public name."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

import viashap
import viashap.monitoring
import viashap.report
import viashap.serving
from viashap.cli.commands import app

ROOT = Path(__file__).parents[1]
PAGES = {path.relative_to(ROOT).as_posix(): path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]}


def text(name):
    return PAGES[name].read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(name), re.DOTALL | re.MULTILINE)


def commands(name):
    lines = (shlex.split(line, comments=True) for block in blocks(name, "sh") for line in block.splitlines())
    return [words[words.index("viashap") + 1 :] for words in lines if words[:1] in (["viashap"], ["torchrun"])]


@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name, "python")])
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for number, block in enumerate(blocks(name, "python"), 1):
        exec(compile(block, f"{name}, example {number}", "exec"), namespace)


@pytest.mark.parametrize("name", [name for name in PAGES if commands(name)])
def test_the_commands_parse(name):
    known = typer.main.get_command(app).commands
    for command, *arguments in commands(name):
        known[command].make_context(command, arguments)


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_files_and_headings(name):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text(name)):
        target = PAGES[name].parent / path if path else PAGES[name]
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("name", ["README.md", "docs/index.md"])
def test_the_front_pages_list_every_page(name):
    linked = set(re.findall(r"\]\((?:docs/)?([a-z-]+\.md)", text(name)))
    assert linked | {"index.md"} == {path.name for path in ROOT.glob("docs/*.md")}


def test_the_readmes_figures_stand_in_the_manual():
    def figures(page):
        return set(re.findall(r"\d+(?:[.,]\d+)*", page))

    headlines = re.search(r"^## How it compares\n(.*?)^## ", text("README.md"), re.DOTALL | re.MULTILINE)[1]
    assert figures(headlines) <= figures(text("docs/benchmarks.md") + text("docs/images.md"))


def test_the_api_pages_have_every_public_name():
    modules = viashap, viashap.games, viashap.monitoring, viashap.report, viashap.serving
    public = {f"{module.__name__}.{name}" for module in modules for name in module.__all__}
    assert not public - {each for name in PAGES for each in re.findall(r"^::: (\S+)", text(name), re.MULTILINE)}


def test_the_onnx_server_takes_dates_free_text_and_an_exposure(tmp_path):
    rng = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=200).strftime("%Y-%m-%d")
    X = pd.DataFrame({"day": days, "note": rng.choice(["a small fire", "an old leak"], 200)})
    claims, years = rng.poisson(np.where(X.note == "a small fire", 9, 2)), pd.Series(np.ones(200), name="years")
    model = viashap.ViaShapRegressor(viashap.Exact(members=2, effort="quick"), loss="poisson", text_features=["note"])
    model.set_params(random_state=0).fit(X, claims, exposure=years).to_onnx(tmp_path / "model.onnx")

    rows = [{"day": "2024-03-02", "note": "Fire!", "years": 0.5}, {"day": "2024-04-01", "note": "leak"}]
    answers = runpy.run_path(str(ROOT / "examples/serve_onnx.py"))["Model"](tmp_path / "model.onnx").explain(rows)
    table = pd.DataFrame(rows)
    values = [list(answer["values"].values()) for answer in answers]
    np.testing.assert_allclose(values, model.explain(table).values, atol=1e-5)
    np.testing.assert_allclose([answer["prediction"] for answer in answers], model.predict(table, [0.5, 1]), rtol=1e-4)
