import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import viashap
from viashap.cli import demo
from viashap.cli.commands import app


def test_help_imports_nothing_slow():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "viashap", "-h"], capture_output=True, text=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "torch", "sklearn"}
    assert re.findall(r"^  (\w+)  ", done.stdout, re.M) == [
        "demo",
        "fit",
        "predict",
        "explain",
        "audit",
        "report",
        "scorecard",
        "counterfactual",
        "export",
        "monitor",
        "compare",
        "update",
    ]


def test_version_and_no_arguments(run):
    assert run("--version").out == f"viashap {viashap.__version__}\n"
    assert run("").out.startswith("Usage: viashap")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit customers.csv", "--target"),
        ("train", "No such command"),
        ("fit customers.csv -t churn --encoding klingon", "not an encoding"),
        ("fit customers.csv -t churn --separator ab", "one character"),
    ],
)
def test_a_mistake_in_the_arguments(command, message, refused):
    assert message in refused(command, status=2)


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (KeyError("odd"), "KeyError: 'odd'\nSet VIASHAP_TRACEBACK=1"),
        (MemoryError(), "not enough memory"),
        (OSError(28, "No space left on device", "out.csv"), "out.csv: No space left on device."),
    ],
)
def test_no_failure_shows_a_traceback_unless_asked(error, message, refused, monkeypatch):
    def fail():
        raise error

    monkeypatch.setattr(demo, "run_demo", fail)
    assert message in refused("demo")
    monkeypatch.setenv("VIASHAP_TRACEBACK", "1")
    with pytest.raises(type(error)):
        refused("demo")


def test_ctrl_c_ends_quietly(run, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(demo, "run_demo", interrupt)
    assert not run("demo", status=130).err.strip()


def test_the_demo(run):
    result = run("demo")
    assert float(re.search(r"Held-out score: AUC ([\d.]+) ", result.out)[1]) > 0.97
    assert "log-odds of 'malignant'" in result.out
    assert "Passed" in result.out


def test_torchrun_passes_every_flag_of_fit_on_when_it_is_started_as_the_manual_says():
    launcher = pytest.importorskip("torch.distributed.run")
    manual = (Path(__file__).parents[2] / "docs/clusters.md").read_text(encoding="utf-8")
    _, *arguments = shlex.split(re.search(r"^torchrun .*", manual, re.M)[0])
    flags = [flag for option in typer.main.get_command(app).commands["fit"].params for flag in option.opts]
    parsed = launcher.parse_args([*arguments, *flags])
    assert "--event" in flags
    assert parsed.training_script == "viashap"
    assert parsed.training_script_args == [*arguments[arguments.index("fit") :], *flags]
