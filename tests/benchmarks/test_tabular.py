import re
import shutil

import numpy as np
import pytest

from benchmarks import results, tabular, tabular_models
from benchmarks.tabular_fidelity import MEASURES
from benchmarks.tabular_models import ABLATIONS, FASTSHAP, MODELS, OURS, VARIANTS, build_ours

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:interpret", "ignore::UserWarning:pytorch_tabnet")


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    tabular.main(["--quick", "--records", str(folder)])
    return folder


def draw(records, folder):
    page = folder / "results.md"
    page.write_text(results.PAGE.read_text().replace("<!-- images:end -->", "Kept.\n<!-- images:end -->"))
    results.main(["--records", str(records), "--page", str(page)])
    return page.read_text()


def audited(fidelity):
    """The fields that an audited network adds to its record, with every measure at `fidelity`."""
    measures = dict.fromkeys([*MEASURES, "all_classes_cosine"], fidelity)
    return {"epochs": 3, "converged": True, "audit_rows": 1, "processor": "x", **measures}


def section(text, name):
    return re.search(f"<!-- {name}:start -->(.*?)<!-- {name}:end -->", text, re.DOTALL)[1]


def test_the_quick_mode_runs_every_model_and_ablation(quick):
    records = tabular.study_records(quick, is_capped=True).read()
    assert sorted(each["model"] for each in records) == sorted([*MODELS, *VARIANTS, *FASTSHAP.values()] * 2)
    assert all(each["r2"] > 0.999 for each in records if each["model"] == "exact")
    assert all(each["auc"] > 0.7 for each in records if each["model"] == "xgboost")
    assert not tabular.study_records(quick, is_capped=False).read()


def test_a_second_run_measures_only_what_is_missing(quick, tmp_path, capsys):
    path = tabular.study_records(shutil.copytree(quick, tmp_path / "records"), is_capped=True).path
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(line for line in lines if "fastshap_of_kan" not in line))
    tabular.main(["--quick", "--records", str(path.parent)])
    assert re.findall(r'"model": "(\w+)"', capsys.readouterr().out) == ["fastshap_of_kan"] * 2


def test_each_arm_differs_from_its_base_and_is_in_an_ablation():
    assert {model for each in ABLATIONS.values() for model in each.arms.values()} - set(OURS) == set(VARIANTS)
    for name, (base, _) in VARIANTS.items():
        assert repr(build_ours(name, coalitions=4)) != repr(build_ours(base, coalitions=4)), name


def test_only_two_classes_are_oversampled():
    two, three = (tabular.toy_split(classes).train for classes in (2, 3))
    assert np.bincount(tabular_models.oversampled(two, 0).y).tolist() == [np.bincount(two.y).max()] * 2
    assert len(tabular_models.oversampled(three, 0).y) == len(three.y)


def test_capped_records_are_drawn_with_a_warning_in_every_section(quick, tmp_path):
    text = draw(quick, tmp_path)
    assert all("Not a result" in section(text, name) for name in set(results.SECTIONS) - {"several_classes"})
    assert section(text, "images") == section(results.PAGE.read_text(), "images") + "Kept.\n"
    figures = set(re.findall(r"figures/study_\w+\.png", text))
    assert len(figures) == 3 and all((tmp_path / figure).exists() for figure in figures)


def test_means_count_only_sound_tables_that_every_model_has(tmp_path):
    records = tabular.study_records(tmp_path, is_capped=False)
    for table, model, scores in [
        ("a", "kan", [0.8, 0.9]),
        ("a", "xgboost", [0.7]),
        ("b", "kan", [0.95]),
        ("b", "xgboost", [0.9]),
        ("c", "kan", [0.1]),
        ("pollen", "kan", [0.5]),
        ("pollen", "xgboost", [0.5]),
    ]:
        for seed, auc in enumerate(scores):
            records.add(table=table, model=model, seed=seed, max_epochs=None, auc=auc, fit_seconds=1, processor="x")
    text = draw(tmp_path, tmp_path)
    accuracy = section(text, "accuracy")
    assert "| Mean of 2 tables |" in accuracy and "Not a result" not in accuracy
    assert "| kan | 0.9000 |" in accuracy and "| xgboost | 0.8000 |" in accuracy
    assert section(text, "beta").strip() == "Not measured yet."


def test_times_come_from_one_processor_and_scores_from_all(tmp_path):
    records = tabular.study_records(tmp_path, is_capped=False)
    for seed, (processor, seconds, auc) in enumerate([("fast", 1, 0.9), ("slow", 10, 0.6), ("slow", 20, 0.6)]):
        times = {"fit_seconds": seconds, "explain_microseconds": 2 * seconds, "processor": processor}
        records.add(table="a", model="paper_kan", seed=seed, max_epochs=None, auc=auc, **times)
    text = draw(tmp_path, tmp_path)
    assert "| paper_kan | 15.0 | 30.0 |" in section(text, "times")
    assert "| paper_kan | 0.7000 |" in section(text, "accuracy")


def test_with_several_classes_the_predicted_one_is_told_from_all(tmp_path):
    fields = audited(0.9) | {"all_classes_cosine": 0.6}
    tabular.study_records(tmp_path, is_capped=False).add(table="fars", model="kan", seed=0, max_epochs=None, **fields)
    assert "| fars | not run | not run | 0.900 | 0.600 |" in section(draw(tmp_path, tmp_path), "several_classes")


def test_an_ablation_on_six_tables_is_tested_against_the_published_setting(tmp_path):
    records = tabular.study_records(tmp_path, is_capped=False)
    for table, gain in enumerate([0.01, -0.02, 0.03, -0.04, 0.05, -0.06]):
        for model, auc, cosine in [("paper_kan", 0.8, 0.9), ("paper_kan_beta_0", 0.8 + gain, 0.1 * table)]:
            records.add(table=f"t{table}", model=model, seed=0, max_epochs=None, auc=auc, **audited(cosine))
    drawn = section(draw(tmp_path, tmp_path), "shapley_loss")
    # Six losses of six: two of the 2⁶ patterns of signs are as extreme.
    assert "| off | 0.7950 | 0.2500 | 0.2500 | 0.2500 | 3 | 3 of 6 (p = 0.84) | 0 of 6 (p = 0.031) |" in drawn
    assert "| on | 0.8000 | 0.9000 | 0.9000 | 0.9000 | 3 |  |  |" in drawn


def test_fastshap_is_compared_with_the_fit_that_it_explained(tmp_path):
    records = tabular.study_records(tmp_path, is_capped=False)
    for model, seed, cosine in [("kan", 0, 0.8), ("kan", 1, 1.0), ("fastshap_of_kan", 0, 0.85)]:
        records.add(table="a", model=model, seed=seed, max_epochs=None, **audited(cosine))
    assert "| kan, cosine | 0.8000 | 0.8500 | 0 of 1 |" in section(draw(tmp_path, tmp_path), "fastshap")


def test_a_page_without_its_marks_is_left_alone(tmp_path, capsys):
    page = tmp_path / "results.md"
    page.write_text("Mine.")
    with pytest.raises(SystemExit):
        results.main(["--records", str(tmp_path), "--page", str(page)])
    assert page.read_text() == "Mine." and "lacks the marks" in capsys.readouterr().err


def test_a_sweep_is_drawn_from_the_arms_that_were_run_and_tested_against_the_first(tmp_path):
    records = tabular.study_records(tmp_path, is_capped=False)
    for table in range(6):
        for coalitions, auc in [(2, 0.8), (8, 0.81 + table / 100)]:
            model = f"paper_kan_coalitions_{coalitions}"
            records.add(table=f"t{table}", model=model, seed=0, max_epochs=None, auc=auc, **audited(0.9))
    drawn = section(draw(tmp_path, tmp_path), "coalitions")
    assert "| 8 | 0.8350 | 0.9000 | 0.9000 | 0.9000 | 3 | 6 of 6 (p = 0.031) | 0 of 6 |" in drawn
