"""The fit of the trees: the booster, with a fit's folds, ranks, checkpoint and progress."""

from dataclasses import replace

import numpy as np
import torch

from viashap.fitting import boosting
from viashap.fitting.loop import History, Run
from viashap.fitting.problem import Batch, Problem
from viashap.fitting.progress import with_prediction_losses
from viashap.fitting.sampling import fold_count
from viashap.terms.grid import Grid
from viashap.terms.trees import Trees


def fit_trees(
    problem: Problem, settings: boosting.Boosting, grid: Grid, x: np.ndarray, rows: Batch, held: Batch, run: Run
) -> tuple[Trees | None, np.ndarray, History]:
    """The members' mean, if any column can be split; what they add to the start on the `held` rows; and the epochs."""
    start, is_category = problem.start(), (np.array(problem.encoder.level_counts) > 0) & (problem.directions == 0)

    def for_booster(batch: Batch) -> boosting.Rows:
        return boosting.Rows(
            batch.x, batch.y, batch.weight / np.float32(problem.loss.curvature_unit), batch.fold, start
        )

    booster = boosting.Booster(
        for_booster(rows),
        boosting.Columns(grid.sizes, is_category, problem.directions, problem.encoder.varies),
        problem.loss,
        replace(settings, folds=fold_count(problem.held_out_share)),
        seed=run.seed,
        ranks=run.ranks,
        shared=x,
        validation=for_booster(held),
        **{name: problem.schedule_choices.get(name) for name in ("max_epochs", "patience")},
    )
    # Each rank has scores of its own rows, so a checkpoint serves only as many ranks as wrote it.
    stage = f"{run.stage} on {run.ranks.count}"
    if saved := run.saved(stage):
        booster.restore({name: tensor.numpy() for name, tensor in saved["ranks"][run.ranks.own].items()})
    with run.progress.stage(run.title, booster.max_epochs, len(booster.history), run.ranks.own == 0) as report:
        while not booster.is_finished and not run.progress.is_stopped:
            record = booster.run_epoch()
            if run.checkpoint:
                states = run.ranks.gather({name: torch.as_tensor(each) for name, each in booster.state().items()})
                if run.ranks.own == 0:
                    run.checkpoint.write(stage, {"ranks": states})
            report(_as_history(record, run))
    forest, history = booster.forest(), [_as_history(record, run) for record in booster.history]
    forest = forest._replace(split_threshold=forest.split_threshold.clip(max=np.finfo(np.float32).max))
    return Trees(*forest) if len(forest.leaves) else None, booster.held_out_scores() - start, history


def _as_history(record: dict[str, float], run: Run) -> dict[str, float]:
    losses = {name: loss for name, loss in record.items() if not np.isnan(loss)}
    return run.labels | with_prediction_losses(losses)
