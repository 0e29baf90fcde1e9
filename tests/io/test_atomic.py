import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from viashap.io.atomic import replacing


def write(path, text):
    with replacing(path) as draft:
        draft.write_text(text)


def test_a_replaced_file_keeps_its_permissions_and_the_links_to_it(tmp_path):
    target, link = tmp_path / ("é" * 120 + ".csv"), tmp_path / "latest.csv"
    target.touch(0o600)
    link.symlink_to(target)
    write(link, "new")
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode), link.is_symlink()) == ("new", 0o600, True)


def test_an_interrupted_write_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "out") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_a_pipe_is_written_to_rather_than_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe.read_text)
        write(pipe, "scores")
    assert received.result() == "scores" and pipe.is_fifo()


def test_a_path_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match="absent/out: its folder does not exist"):
        write(tmp_path / "absent" / "out", "")
    with pytest.raises(IsADirectoryError, match="it is a folder"):
        write(tmp_path, "")
    (tmp_path / "kept").touch(0o444)
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root may write anything
    with pytest.raises(PermissionError, match="kept: it is read-only"):
        write(tmp_path / "kept", "")
