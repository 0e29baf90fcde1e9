"""The command line.

Commands import their work when they run: NumPy and pandas are slow to load, and `--help` needs neither.
"""

import codecs
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import typer

from viashap.cli.commands import app
from viashap.notices import PYTHON_WORDS, Notice

# Advice names a flag, where in Python it names an argument.
_WORDS = PYTHON_WORDS | {
    "time": "--time-column",
    "special": "--special-codes",
    "keep": "--wild-targets keep",
    "cap": "--wild-targets cap",
    "good": "--good",
    "categorical": "--categorical",
    "convert": "Write plain numbers or ISO dates",
    "drop": "Leave it out with --ignore",
    "regressor": "--task regression",
    "monotone": "--increasing and --decreasing",
    "groups": "--groups",
    "balanced": "--balanced",
    "text": "--text",
    **{loss: f"--loss {loss}" for loss in ("squared_error", "poisson", "gamma", "tweedie")},
}
_PLAIN_SIGNS = str.maketrans({"−": "-", "–": "-", "²": "2", "×": "x", "…": "...", "±": "+/-"})


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit status.

    That is 0 for success, 1 for a failure, 2 for a mistake in the arguments, 3 for a check that found something wrong
    with the model, or 130 after Ctrl-C.
    """
    arguments = sys.argv[1:] if arguments is None else arguments
    _spell_out_what_cannot_be_printed()
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            return app(list(arguments) or ["--help"], prog_name="viashap", standalone_mode=False) or 0
        except typer.TyperException as error:
            return _fail(f"{error.format_message()} See --help.", error.exit_code)
        except Exception as error:
            if os.environ.get("VIASHAP_TRACEBACK"):
                raise
            return _fail(_explained(error), 1)


def _spell_out_what_cannot_be_printed() -> None:
    """Output that Windows redirects is not UTF-8, and a minus sign or a user's name must not end the command."""

    def spell(error: Any) -> tuple[str, int]:
        plain = error.object[error.start : error.end].translate(_PLAIN_SIGNS)
        return plain.encode("ascii", "backslashreplace").decode(), error.end

    codecs.register_error("viashap", spell)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="viashap")


def _explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, ValueError | TypeError | OSError | ImportError):
        return _worded(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer rows or columns."
    return f"{type(error).__name__}: {' '.join(str(error).split())}\nSet VIASHAP_TRACEBACK=1 to see where it arose."


def _worded(notice: Exception | str) -> str:
    return notice.worded(_WORDS) if isinstance(notice, Notice) else str(notice)


def _fail(message: str, status: int) -> int:
    print("error:", "\n".join(message.splitlines()[:2]), file=sys.stderr)
    return status


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    from tqdm import tqdm

    tqdm.write(f"warning: {_worded(message)}", file=sys.stderr)
