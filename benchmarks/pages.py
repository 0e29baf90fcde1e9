"""Markdown for the results page, whose drawn parts stand between `<!-- NAME:start -->` and `<!-- NAME:end -->`."""

from pathlib import Path

import pandas as pd

from viashap.files import replacing

PAGE = Path(__file__).parents[1] / "docs" / "results.md"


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
