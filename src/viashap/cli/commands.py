"""Each command's arguments and help."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option, Typer

from viashap.cli import options as shared
from viashap.cli import review_commands
from viashap.cli.options import Names
from viashap.io.options import FileOptions
from viashap.notices import InputError

app = Typer(add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})


def _print_version(is_asked: bool) -> None:
    if is_asked:
        import viashap

        print("viashap", viashap.__version__)
        raise Exit


@app.callback()
def _root(
    version: Annotated[bool, Option("--version", callback=_print_version, is_eager=True, help="Print it.")] = False,
) -> None:
    """Fit models whose prediction is the sum of its Shapley values, and get each row's reasons."""


@app.command()
def demo() -> None:
    """Fit, explain and audit a small built-in table."""
    from viashap.cli.demo import run_demo

    run_demo()


@app.command()
def fit(
    data: shared.DataPath,
    target: Annotated[str, Option("--target", "-t", metavar="COLUMN", help="The column to predict.")],
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")] = Path("model.viashap"),
    task: Annotated[Literal["classification", "regression"] | None, Option(help="By default, by the target.")] = None,
    ignore: Annotated[Names, Option("--ignore", "--id", metavar="COLUMN", help="Leave it out. Repeatable.")] = None,
    categorical: Annotated[Names, Option(metavar="COLUMN", help="Read it as levels. Repeatable.")] = None,
    increasing: Annotated[Names, Option(metavar="COLUMN", help="The score may only rise with it.")] = None,
    decreasing: Annotated[Names, Option(metavar="COLUMN", help="The score may only fall with it.")] = None,
    weight: Annotated[str | None, Option(metavar="COLUMN", help="Each row's weight.")] = None,
    balanced: Annotated[bool, Option("--balanced", help="Give each class the same total weight.")] = False,
    calibrate: Annotated[bool, Option("--calibrate", help="Calibrate on half of the held-out rows.")] = False,
    holdout: Annotated[float, Option(min=0, max=0.9, help="The share of rows kept back for the score.")] = 0.2,
    validation: Annotated[
        Path | None, Option(help="Rows that decide when to stop and give the score, in place of --holdout.")
    ] = None,
    backbone: Annotated[Literal["exact", "scorecard", "kan", "rbf_kan", "mlp", "wide_mlp"], Option()] = "exact",
    value_function: Annotated[Literal["baseline", "marginal", "conditional"], Option()] = "baseline",
    max_epochs: Annotated[int | None, Option(min=1, help="By default, by the backbone and the rows.")] = None,
    settings: Annotated[
        Names, Option("--set", metavar="NAME=VALUE", help="Any estimator parameter, as in backbone__members=2.")
    ] = None,
    checkpoint: Annotated[Path | None, Option(help="Written each epoch; the same command resumes from it.")] = None,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same model.")] = 0,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    progress: Annotated[bool, Option("--progress", help="Show progress bars, even if not in a terminal.")] = False,
    threads: shared.Threads = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    no_header: shared.NoHeader = False,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    date_order: shared.DateOrder = None,
    groups: Annotated[
        str | None, Option(metavar="COLUMN", help="Each row's subject, whose rows are held out together.")
    ] = None,
    effort: Annotated[
        Literal["quick", "normal", "best"] | None, Option(help="Time against accuracy. By default, normal.")
    ] = None,
    reference: shared.Reference = None,
    text: Annotated[Names, Option(metavar="COLUMN", help="Read it as free text. Repeatable.")] = None,
    loss: Annotated[
        Literal["squared_error", "poisson", "gamma", "tweedie", "quantile"] | None,
        Option(help="Of a regression: poisson for counts, gamma for costs, tweedie for costs that are often 0."),
    ] = None,
    quantile: Annotated[float | None, Option(help="Predict this quantile of the target, such as 0.9.")] = None,
    exposure: Annotated[str | None, Option(metavar="COLUMN", help="How long each row was at risk.")] = None,
    event: Annotated[
        str | None, Option(metavar="COLUMN", help="Fit survival: 1 if the target's time ended in the event, else 0.")
    ] = None,
) -> None:
    """Train a model, and print its held-out score."""
    from viashap.cli.fit_request import FitRequest, task_and_loss
    from viashap.cli.fitting import run_fit
    from viashap.cli.training_data import Roles

    if effort is not None and backbone != "exact":
        raise InputError("--effort is a setting of the exact backbone. Leave out one of --effort and --backbone.")
    roles = Roles(
        target,
        weight,
        ignore or [],
        categorical or [],
        increasing or [],
        decreasing or [],
        groups,
        text or [],
        exposure,
        event,
    )
    chosen_task, loss_params = task_and_loss(task, loss, quantile, roles)
    params = loss_params | {
        "backbone": backbone,
        "value_function": value_function,
        "max_epochs": max_epochs,
        "checkpoint": checkpoint,
        "random_state": seed,
        "device": device,
        "n_jobs": threads,
        "verbose": progress or sys.stderr.isatty(),
    }
    run_fit(
        FitRequest(
            data=data,
            output=output,
            options=FileOptions(encoding, separator, no_header, sheet, decimal, date_order),
            roles=roles,
            task=chosen_task,
            params=params,
            settings=[f"backbone__effort={effort}"] * bool(effort) + (settings or []),
            balanced=balanced,
            calibrate=calibrate,
            holdout=holdout,
            validation=validation,
            reference=reference,
        )
    )


@app.command()
def predict(
    model: shared.ModelPath,
    data: shared.DataPath,
    output: shared.TableOutput = None,
    ids: shared.Ids = None,
    scheduler: shared.Scheduler = None,
    workers: shared.Workers = None,
    threads: shared.Threads = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    no_header: shared.NoHeader = False,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    date_order: shared.DateOrder = None,
    exposure: shared.Exposure = None,
    coverage: Annotated[float | None, Option(help="Add an interval that holds this share, such as 0.9.")] = None,
    times: Annotated[list[float] | None, Option("--time", min=0, help="Add survival to this time. Repeatable.")] = None,
) -> None:
    """Write each row's prediction and probabilities."""
    from viashap.cli.scoring import Scoring

    options = FileOptions(encoding, separator, no_header, sheet, decimal, date_order)
    Scoring(model, data, output, options, ids or [], scheduler, workers, threads, exposure).predict(coverage, times)


@app.command()
def explain(
    model: shared.ModelPath,
    data: shared.DataPath,
    output: shared.TableOutput = None,
    ids: shared.Ids = None,
    top: Annotated[int | None, Option(min=1, help="Write each row's strongest reasons, one a line.")] = None,
    of_class: Annotated[str | None, Option("--class", help="With --top: the class or target explained.")] = None,
    direction: Annotated[
        Literal["both", "for", "against"], Option(help="With --top: reasons that raise it, or lower it.")
    ] = "both",
    labels: Annotated[Path | None, Option(help='With --top: JSON wording, as {"dti": "Debt ratio"}.')] = None,
    reference: shared.Reference = None,
    scheduler: shared.Scheduler = None,
    workers: shared.Workers = None,
    threads: shared.Threads = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    no_header: shared.NoHeader = False,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    date_order: shared.DateOrder = None,
    exclude: Annotated[
        Names, Option(metavar="COLUMN", help="With --top: never give it as a reason. Repeatable.")
    ] = None,
    exposure: shared.Exposure = None,
    spread: Annotated[
        bool, Option("--spread", help="With --top: add each reason's spread across the ensemble's members.")
    ] = False,
) -> None:
    """Write each row's score and its Shapley values."""
    from viashap.cli.scoring import Scoring

    options = FileOptions(encoding, separator, no_header, sheet, decimal, date_order)
    scoring = Scoring(model, data, output, options, ids or [], scheduler, workers, threads, exposure)
    scoring.explain(reference, top, of_class, direction, labels, exclude, spread)


app.add_typer(review_commands.app)
