"""The drawn parts of `docs/benchmarks.md`. Each section takes a `Ledger`, and gives its blocks of Markdown."""
