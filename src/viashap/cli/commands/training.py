"""The commands that make a model."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Option, Typer

from viashap.cli import options as shared
from viashap.cli.options import Names, reads_files
from viashap.io.options import FileOptions

app = Typer()

TrainingIds = Annotated[
    Names,
    Option("--id", metavar="COLUMN", help="Leave it out. Rows that share an id are held out together. Repeatable."),
]


@app.command()
def demo() -> None:
    """Fit, explain and audit a small built-in table."""
    from viashap.cli.demo import run_demo

    run_demo()


@app.command()
@reads_files
def fit(
    data: shared.DataPath,
    target: Annotated[str, Option("--target", "-t", metavar="COLUMN", help="The column to predict.")],
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")] = Path("model.viashap"),
    # The roles of columns.
    ids: TrainingIds = None,
    ignore: Annotated[Names, Option(metavar="COLUMN", help="Leave it out. Repeatable.")] = None,
    categorical: Annotated[Names, Option(metavar="COLUMN", help="Read it as levels. Repeatable.")] = None,
    text: Annotated[Names, Option(metavar="COLUMN", help="Read it as free text. Repeatable.")] = None,
    special_codes: Annotated[
        Names, Option(metavar="COLUMN=CODES", help="Numbers that are no amounts, as in months=-9,999. Repeatable.")
    ] = None,
    increasing: Annotated[Names, Option(metavar="COLUMN", help="The score may only rise with it.")] = None,
    decreasing: Annotated[Names, Option(metavar="COLUMN", help="The score may only fall with it.")] = None,
    time_column: Annotated[
        str | None,
        Option(metavar="COLUMN|none", help="Judge the fit on later rows. By default, the date that ends last."),
    ] = None,
    groups: shared.Groups = None,
    weight: shared.Weight = None,
    exposure: Annotated[str | None, Option(metavar="COLUMN", help="How long each row was at risk.")] = None,
    offset: Annotated[str | None, Option(metavar="COLUMN", help="Add it to the raw score as it is.")] = None,
    event: Annotated[
        str | None, Option(metavar="COLUMN", help="Fit survival: 1 if the target's time ended in the event, else 0.")
    ] = None,
    # What is predicted.
    task: Annotated[Literal["classification", "regression"] | None, Option(help="By default, by the target.")] = None,
    loss: Annotated[
        Literal["squared_error", "poisson", "gamma", "tweedie", "quantile"] | None,
        Option(help="Of a regression: poisson for counts, gamma for costs, tweedie for costs that are often 0."),
    ] = None,
    quantile: Annotated[float | None, Option(help="Predict this quantile of the target, such as 0.9.")] = None,
    wild_targets: Annotated[
        Literal["error", "keep", "cap"] | None, Option(help="For a few targets that hold most of the total.")
    ] = None,
    balanced: Annotated[bool, Option("--balanced", help="Give each class the same total weight.")] = False,
    # The model.
    backbone: Annotated[Literal["exact", "scorecard", "kan", "rbf_kan", "mlp", "wide_mlp"], Option()] = "exact",
    effort: Annotated[
        Literal["quick", "normal", "best"] | None, Option(help="Time against accuracy. By default, normal.")
    ] = None,
    interactions: Annotated[
        Names, Option(metavar="COLUMNS", help="Columns that may interact, as in age,power. Repeatable.")
    ] = None,
    value_function: Annotated[Literal["baseline", "marginal", "conditional"], Option()] = "baseline",
    reference: shared.Reference = None,
    max_epochs: Annotated[int | None, Option(min=1, help="By default, by the backbone and the rows.")] = None,
    settings: Annotated[
        Names, Option("--set", metavar="NAME=VALUE", help="Any estimator parameter, as in backbone__members=2.")
    ] = None,
    # A scorecard's tables.
    columns: Annotated[int | None, Option(min=1, help="The most columns that get points.")] = None,
    bins: Annotated[int | None, Option(min=2, help="The most bins of a column of numbers.")] = None,
    min_bin_share: Annotated[float | None, Option(help="The least share of the rows in a bin, such as 0.05.")] = None,
    cuts: Annotated[
        Names, Option(metavar="COLUMN=CUTS", help="Where its bins begin, as in age=25,35,50. Repeatable.")
    ] = None,
    pool: Annotated[
        Names, Option(metavar="COLUMN=LEVELS", help="Levels that share a bin, as in home=own,mortgage. Repeatable.")
    ] = None,
    pairs: Annotated[
        Names, Option(metavar="COUNT|PAIR", help="The most pairs, or one pair, as in age,debt. Repeatable.")
    ] = None,
    # Rows that it does not learn from.
    holdout: Annotated[
        float | None, Option(min=0, max=0.9, help="Keep this share of the rows out of the model, and score on them.")
    ] = None,
    validation: Annotated[Path | None, Option(help="Rows that decide when to stop, and give the score.")] = None,
    calibrate: Annotated[bool, Option("--calibrate", help="Calibrate on half of the rows that are kept out.")] = False,
    # The run.
    checkpoint: Annotated[Path | None, Option(help="Written each epoch; the same command resumes from it.")] = None,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same model.")] = 0,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    threads: shared.Threads = None,
    progress: Annotated[bool, Option("--progress", help="Show progress bars, even if not in a terminal.")] = False,
    *,
    options: FileOptions,
) -> None:
    """Train a model on all the rows, and print its held-out score."""
    from viashap.cli.card_choices import CardChoices
    from viashap.cli.fit_request import FitRequest, backbone_params, task_and_loss
    from viashap.cli.fitting import run_fit
    from viashap.cli.roles import Roles

    roles = Roles(
        target=target,
        ids=ids or [],
        ignored=ignore or [],
        categorical=categorical or [],
        text=text or [],
        increasing=increasing or [],
        decreasing=decreasing or [],
        groups=groups,
        weight=weight,
        exposure=exposure,
        offset=offset,
        event=event,
    )
    chosen_task, loss_params = task_and_loss(task, loss, quantile, roles)
    params = {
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
            options=options,
            roles=roles,
            task=chosen_task,
            params=params | loss_params | backbone_params(backbone, effort),
            settings=settings or [],
            time_column=time_column,
            special_codes=special_codes or [],
            interactions=interactions or [],
            card=CardChoices(columns, bins, min_bin_share, cuts or [], pool or [], pairs or []),
            wild_targets=wild_targets,
            balanced=balanced,
            calibrate=calibrate,
            holdout=holdout,
            validation=validation,
            reference=reference,
        )
    )
