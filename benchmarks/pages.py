"""Markdown for the pages of figures, whose drawn parts stand between `<!-- NAME:start -->` and `<!-- NAME:end -->`."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from viashap.io.atomic import replacing

DOCS = Path(__file__).parents[1] / "docs"
PAGE = DOCS / "results.md"


def redraw(page: Path, parts: dict[str, list[str]]) -> None:
    """`parts` has each name's blocks. The rest of the page stays, as all of it does if a mark is lacking."""
    text = page.read_text(encoding="utf-8")
    for name, blocks in parts.items():
        before, start, rest = text.partition(f"<!-- {name}:start -->")
        _, end, after = rest.partition(f"<!-- {name}:end -->")
        if not end:
            raise ValueError(f"{page} lacks the marks <!-- {name}:start --> and <!-- {name}:end -->")
        text = before + "\n\n".join([start, *blocks, end]) + after
    with replacing(page) as draft:
        draft.write_text(text, encoding="utf-8")


def markdown_table(cells: pd.DataFrame, corner: str) -> str:
    """The index is the first column, under `corner`."""
    lines = [
        [corner, *cells.columns],
        ["---", *["---:"] * cells.shape[1]],
        *cells.astype(object).fillna("").itertuples(),
    ]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def shown(figure: Figure, page: Path, name: str, description: str) -> str:
    """Save a figure beside `page`, and give its Markdown."""
    path = page.parent / "figures" / f"{name}.png"
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=90, bbox_inches="tight")
    return f"![{description}](figures/{path.name})"


def on_usual_processor(records: pd.DataFrame) -> pd.DataFrame:
    """Those from the processor that has most of them: times from two cannot be compared."""
    return records[records.processor.isin(records.processor.mode()[:1])]


def provenance(records: pd.DataFrame) -> str:
    """A page gives its processors and one commit. The records keep the commit of each figure."""
    stamps = records.reindex(columns=["commit", "processor"])
    machines = listed(stamps.processor.dropna().unique())
    commit = stamps.commit.fillna("unknown").mode()[0]
    return f"The records of this page were made on {machines}. Each names its commit, and the commonest is `{commit}`."
