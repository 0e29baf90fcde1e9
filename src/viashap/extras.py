"""The one error for work that needs the extra `torch`."""

from importlib.util import find_spec


def require_torch(purpose: str) -> None:
    """`purpose` starts the error's sentence, as in "The 'kan' backbone"."""
    if find_spec("torch") is None:
        raise ImportError(f"{purpose} needs torch, which is not installed: pip install 'viashap[torch]'.")
