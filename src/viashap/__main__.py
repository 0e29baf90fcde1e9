"""`python -m viashap`, which is how `torchrun` starts the command line."""

import sys

from viashap.cli import main

if __name__ == "__main__":
    sys.exit(main())
