"""The commands that look after a live model."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

from viashap.cli import options as shared
from viashap.cli.options import CHECK_FAILED, reads_files
from viashap.io.options import FileOptions

app = Typer()


@app.command()
@reads_files
def monitor(
    model: shared.ModelPath,
    data: shared.DataPath,
    output: Annotated[
        Path, Option("--output", "-o", help="The .html page, beside which the tables go, or a folder for all.")
    ] = Path("monitor.html"),
    time_column: Annotated[
        str | None, Option(metavar="COLUMN", help="When each row was scored. By default, the model's time column.")
    ] = None,
    period: Annotated[Literal["day", "week", "month", "quarter", "year"], Option()] = "month",
    target: Annotated[
        shared.Names, Option("--target", "-t", metavar="COLUMN", help="By default, that of fit, if the file has it.")
    ] = None,
    exposure: shared.Exposure = None,
    of_class: Annotated[str | None, Option("--class", help="The one class or target to watch.")] = None,
    threads: shared.Threads = None,
    *,
    options: FileOptions,
) -> None:
    """Hold each period's rows against the training rows. An alert exits with 3."""
    from viashap.cli.monitoring import MonitorRequest, run_monitor

    request = MonitorRequest(
        model=model,
        data=data,
        output=output,
        options=options,
        time_column=time_column,
        period=period,
        targets=target or [],
        exposure=exposure,
        of_class=of_class,
        threads=threads,
    )
    if len(run_monitor(request).alerts):
        raise Exit(CHECK_FAILED)


@app.command()
@reads_files
def compare(
    old: Annotated[Path, Argument(metavar="OLD", help="The model file in use.")],
    new: Annotated[Path, Argument(metavar="NEW", help="The one that would replace it.")],
    data: shared.DataPath,
    outputs: Annotated[
        list[Path] | None,
        Option("--output", "-o", help="An .html page, or a table of each row's change. Give it twice for both."),
    ] = None,
    ids: shared.Ids = None,
    cutoff: Annotated[float | None, Option(help="Tell who is swapped in and out at this risk.")] = None,
    good: shared.Good = None,
    of_class: Annotated[str | None, Option("--class", help="The class or target that decides.")] = None,
    threads: shared.Threads = None,
    *,
    options: FileOptions,
) -> None:
    """Split the change of score between two models among the columns."""
    from viashap.cli.comparing import CompareRequest, run_compare

    request = CompareRequest(
        old=old,
        new=new,
        data=data,
        outputs=outputs or [],
        options=options,
        ids=ids or [],
        cutoff=cutoff,
        good=good,
        of_class=of_class,
        threads=threads,
    )
    run_compare(request)


@app.command()
@reads_files
def update(
    model: shared.ModelPath,
    data: shared.DataPath,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The new model file. By default, the old name with .updated in it.")
    ] = None,
    target: shared.Targets = None,
    ids: Annotated[
        shared.Names, Option("--id", metavar="COLUMN", help="Rows that share it are held out together. Repeatable.")
    ] = None,
    groups: shared.Groups = None,
    weight: shared.Weight = None,
    exposure: shared.Exposure = None,
    threads: shared.Threads = None,
    *,
    options: FileOptions,
) -> None:
    """Write a new model: this one, moved as far as the new rows justify."""
    from viashap.cli.updating import UpdateRequest, run_update

    request = UpdateRequest(
        model=model,
        data=data,
        output=output or model.with_suffix(f".updated{model.suffix}"),
        options=options,
        targets=target or [],
        ids=ids or [],
        groups=groups,
        weight=weight,
        exposure=exposure,
        threads=threads,
    )
    run_update(request)
