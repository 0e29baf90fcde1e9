"""Each run is a new process, with a copy of the cache's module beside a tiny kernel and its helper."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import viashap.kernels.cache

KERNEL = """
import numba

from cache import keep_compiled
from helper import step


@numba.njit
def moved(x):
    return x + step()


keep_compiled(moved)
print(moved(10), sum(moved.stats.cache_hits.values()))
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "kernels"
    folder.mkdir()
    shutil.copy(viashap.kernels.cache.__file__, folder)
    (folder / "kernel.py").write_text(KERNEL)
    write_helper(folder, 1)
    return folder


def write_helper(folder, step):
    (folder / "helper.py").write_text(f"import numba\n\nstep = numba.njit(lambda: {step})\n")


def run(folder, *launcher):
    """The kernel's result, and how often it came from the cache."""
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"XDG_CACHE_HOME": str(folder / "home")}
    command = [*launcher, sys.executable, "-B", folder / "kernel.py"]
    printed = subprocess.run(command, env=environment, text=True, capture_output=True, check=True).stdout
    return tuple(map(int, printed.split()))


def test_a_change_in_a_helpers_file_compiles_the_kernel_again(package):
    assert run(package) == (11, 0)
    write_helper(package, 2)
    assert run(package) == (12, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="it takes away the right to write, as Linux does")
def test_a_read_only_install_uses_what_its_build_compiled(package):
    assert run(package) == (11, 0)
    paths = [package, *package.rglob("*")]
    for path in paths:
        path.chmod(0o555)
    # Root may write anywhere, unless it gives up its capabilities.
    launcher = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    try:
        assert subprocess.run([*launcher, "test", "-w", Path(package, "__pycache__")], check=False).returncode == 1
        assert run(package, *launcher) == (11, 1)
    finally:
        for path in paths:
            path.chmod(0o755)
