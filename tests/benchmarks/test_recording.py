import subprocess

import numpy as np
import pytest

from benchmarks import machine
from benchmarks.recording import Records


def test_a_record_holds_what_it_was_measured_with(tmp_path):
    records = Records(tmp_path / "new" / "runs.jsonl", ("name",))
    records.add(name="a", score=0.5)
    (record,) = records.read()
    assert record["processor"] == machine.processor()
    assert record["versions"]["numpy"] == np.__version__
    assert "commit" in record
    assert records.has(name="a")
    assert records.figures().to_dict("records") == [{"name": "a", "score": 0.5}]


def test_a_commit_is_marked_only_if_the_library_differs_from_it(tmp_path):
    def git(*arguments):
        command = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    git("init")
    assert machine.commit(tmp_path) is None
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "module.py").write_text("")
    git("add", "src")
    git("commit", "--no-gpg-sign", "--no-verify", "-m", "first")
    head = git("rev-parse", "HEAD")[:7]
    (tmp_path / "runs.jsonl").write_text("")
    assert machine.commit(tmp_path) == head
    (tmp_path / "src" / "module.py").write_text("changed = True")
    assert machine.commit(tmp_path) == f"{head}+"


def test_records_are_replaced_only_by_a_whole_measurement(tmp_path):
    def broken():
        yield {"score": 3}
        raise KeyboardInterrupt

    records = Records(tmp_path / "runs.jsonl", ("part",))
    records.add(part="a", score=1)
    records.add(part="b", score=2)
    with pytest.raises(KeyboardInterrupt):
        records.replace(broken(), part="a")
    assert records.figures().score.tolist() == [1, 2]
    records.replace([{"score": 3}, {"score": 4}], part="a")
    assert records.figures().to_numpy().tolist() == [["b", 2], ["a", 3], ["a", 4]]
