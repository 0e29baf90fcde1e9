"""Writing a file so that it is complete or unchanged."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a draft path to write. It takes the place of `path` only if the block ends well."""
    if Path(path).is_char_device() or Path(path).is_fifo():
        yield Path(path)  # such as /dev/null: it has no content to keep, and must not be replaced by a file
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist.")
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder. Name a file.")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"Cannot write {path}: it is read-only.")
    draft = target.with_name(f".{target.stem[:40]}.{uuid.uuid4().hex[:8]}{target.suffix}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        if error.errno in _NO_ROOM or str(error.filename) == str(draft):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        if draft.exists():  # on a read-only disk, even removing nothing fails
            draft.unlink()
