import subprocess

import pytest

from benchmarks import rerun, tabular
from benchmarks.recording import RECORDS, Records


def is_new(record):
    return record["commit"] == "new"


def test_a_job_deletes_only_its_own_outdated_records(tmp_path):
    records, (step,) = Records(tmp_path / "suite.jsonl", ()), rerun.JOBS["suite"]
    lines = [{"model": model, "commit": commit} for model in ("exact", "catboost") for commit in ("old", "new")]
    records.rewrite(lines)
    assert rerun.make_way(step, is_new, tmp_path)
    assert records.read() == lines[1:]


def test_a_part_that_cannot_resume_is_run_once(tmp_path):
    records, (step,) = Records(tmp_path / "speed.jsonl", ()), rerun.JOBS["woodelf"]
    records.rewrite([{"part": "whole_population", "commit": "old"}, {"part": "step", "commit": "new"}])
    assert rerun.make_way(step, is_new, tmp_path)
    records.add(part="whole_population", commit="new")
    assert not rerun.make_way(step, is_new, tmp_path)


def test_a_record_is_current_from_the_given_commit_on(tmp_path):
    def git(*arguments):
        command = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.check_output(command, text=True).strip()

    git("init", "-q")
    commits = []
    for message in "abc":
        git("commit", "--allow-empty", "--no-gpg-sign", "--no-verify", "-m", message)
        commits.append(git("rev-parse", "--short", "HEAD"))
    asked = [*commits, f"{commits[2]}+", "0000000", None]
    assert [rerun.contains(each, commits[1], tmp_path) for each in asked] == [False, True, True, True, False, False]


def test_every_record_of_our_tabular_models_belongs_to_a_job():
    steps = [step for job in rerun.JOBS.values() for step in job]
    for path in RECORDS.glob("*.jsonl"):
        if not path.stem.startswith(("images", "arena_ratings", "peers_apart")):
            for record in Records(path, ()).read():
                is_owned = any(path.stem in step.files and step.owns(record) for step in steps)
                assert is_owned or record.get("model") in ("xgboost", "catboost", "ebm") or "gpu" in record, path.name


@pytest.mark.parametrize("step", [step for name, job in rerun.JOBS.items() if "study" in name for step in job])
def test_the_studys_commands_are_understood(step):
    assert tabular._chosen_models(tabular._parse(step.command.split()[1:]))


def test_large_tables_get_fewer_seeds(tmp_path, monkeypatch):
    monkeypatch.setattr(tabular, "load_split", lambda *_: tabular.toy_split(2))
    arguments = f"--records {tmp_path} --tables adult --models xgboost --seeds 3 --large-seeds 1 --max-epochs 1".split()
    for least_large, seeds in (120, [0]), (121, [0, 1, 2]):
        monkeypatch.setattr(tabular, "_LARGE_ROWS", least_large)
        tabular.main(arguments)
        assert [each["seed"] for each in tabular.study_records(tmp_path, is_capped=True).read()] == seeds
