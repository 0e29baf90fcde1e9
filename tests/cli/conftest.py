import shlex
from dataclasses import dataclass

import pytest

from viashap.cli import main

SMALL = "--max-epochs 3 --set backbone__members=2"


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def files(customers, tmp_path_factory):
    """A folder with `customers.csv`, and `churn.viashap` fitted on it."""
    folder = tmp_path_factory.mktemp("files")
    table = customers[0].assign(churn=customers[1]["binary"])
    table.insert(0, "customer", [f"{number:04}" for number in range(len(table))])
    table.to_csv(folder / "customers.csv", index=False)
    arguments = ["fit", folder / "customers.csv", "-t", "churn", "--id", "customer", "-o", folder / "churn.viashap"]
    assert main([*map(str, arguments), *SMALL.split()]) == 0
    return folder


@pytest.fixture
def run(files, tmp_path, monkeypatch, capsys):
    """Runs a command in this process, in a folder of its own that holds a copy of `files`. A fit is kept small."""
    for path in files.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        capsys.readouterr()
        if "--backbone scorecard" not in command:
            command = command.replace("fit ", f"fit {SMALL} ", 1)
        result = Result(main(shlex.split(command)), *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run


@pytest.fixture
def refused(run, tmp_path):
    """Runs a command that must fail in at most two lines and write nothing, and gives those lines."""

    def refused(command, status=1):
        before = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
        message = run(command, status).err
        assert message.startswith("error: ")
        assert len(message.splitlines()) <= 2
        assert {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()} == before
        return message

    return refused
