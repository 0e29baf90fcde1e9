"""Redraw the tables and the figure of `docs/benchmarks.md` from the records."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.overview import accuracy, arena, costs, forward, review, values
from benchmarks.overview.ledger import Ledger, NotMeasured
from benchmarks.pages import DOCS, redraw
from benchmarks.recording import RECORDS

PAGE = DOCS / "benchmarks.md"
SECTIONS = {
    section.__name__: section
    for module in (forward, arena, accuracy, review, values, costs)
    for section in module.SECTIONS
}


def _draw(section: Callable[[Ledger], list[str]], ledger: Ledger) -> list[str]:
    try:
        return section(ledger)
    except NotMeasured:
        return ["Not measured yet."]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=Path, default=RECORDS, help="the folder of the records")
    parser.add_argument("--page", type=Path, default=PAGE, help="the figure goes to the folder 'figures' beside it")
    options = parser.parse_args(arguments)
    ledger = Ledger(options.records, options.page)
    try:
        parts = {name: _draw(section, ledger) for name, section in SECTIONS.items()}
        redraw(options.page, parts | {"sources": ledger.sources()})
    except ValueError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
