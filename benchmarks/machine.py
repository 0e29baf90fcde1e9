"""What a measurement ran on: the commit, the processor and the libraries."""

import platform
import re
import subprocess
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
_LIBRARIES = (
    *("numpy", "torch", "numba", "pandas", "scikit-learn"),
    *("xgboost", "xgboost-cpu", "catboost", "interpret-core", "pytorch-tabnet", "lifelines"),
    *("shap", "fairlearn", "woodelf-explainer"),
)


def processor() -> str:
    listing = Path("/proc/cpuinfo")
    named = listing.exists() and re.search(r"model name\s*: (.+)", listing.read_text())
    return named[1] if named else platform.processor() or platform.machine()


def commit(root: Path = ROOT) -> str | None:
    """With `+` after it if `src` has uncommitted changes. None outside a clone."""

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(root), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    try:
        return git("rev-parse", "--short=7", "HEAD") + "+" * bool(git("status", "--porcelain", "--", "src"))
    except (OSError, subprocess.CalledProcessError):
        return None


def versions() -> dict[str, str]:
    """Of Python, and of those libraries and peers that are installed."""
    found = {"python": platform.python_version()}
    for name in _LIBRARIES:
        try:
            found[name] = version(name)
        except PackageNotFoundError:
            continue
    return found


@cache
def stamp() -> dict[str, Any]:
    """Taken once, since a process goes on running the code that it started with."""
    return {"commit": commit(), "processor": processor(), "versions": versions()}
