"""The processor that a measurement ran on."""

import platform
import re
from pathlib import Path


def processor() -> str:
    listing = Path("/proc/cpuinfo")
    named = listing.exists() and re.search(r"model name\s*: (.+)", listing.read_text())
    return named[1] if named else platform.processor() or platform.machine()
