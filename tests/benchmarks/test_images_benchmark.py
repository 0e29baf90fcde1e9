import io
import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from benchmarks import images
from benchmarks.images_runs import PRESETS, Preset, Run


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "png")
    return file.getvalue()


def test_a_run_is_recorded_once_and_drawn_between_the_marks(tmp_path, monkeypatch):
    pixels = np.random.default_rng(0).integers(256, size=(30, 8, 12, 3), dtype=np.uint8)
    for part in ("train", "test"):
        pd.DataFrame({"image": map(png, pixels), "label": list("abc") * 10}).to_parquet(tmp_path / f"{part}.parquet")
    runs = {
        "fine": Run("unet", 2, 1, fastshap_epochs=1, audited=2),
        "coarse": Run("unet", 2, 1, patch_size=4, audited=2),
        "exact": Run("exact", 2, 1, patch_size=4, fastshap_epochs=1, audited=2),
    }
    monkeypatch.setitem(PRESETS, "cpu", Preset(runs, held_out=10, coalitions=100, curved=4))
    page = tmp_path / "results.md"
    page.write_text("above\n<!-- images:start -->\nstale\n<!-- images:end -->\nbelow\n")
    arguments = [f"--{name}={tmp_path}" for name in ("data", "records", "checkpoints")] + [f"--page={page}"]

    images.main([*arguments, "--preset=cpu", "--runs=fine"])
    assert "Not run: coarse, exact of the `cpu` preset." in page.read_text()
    images.main([*arguments, "--preset=cpu"])
    records = [json.loads(line) for line in (tmp_path / "images.jsonl").read_text().splitlines()]
    assert [record["run"] for record in records] == ["fine", "coarse", "exact"]
    text = page.read_text()
    assert text.startswith("above\n")
    assert text.endswith("\nbelow\n")
    assert "stale" not in text
    assert f"{records[1]['cosine']:.3f}" in text
    assert (tmp_path / "figures" / "images_cpu_fine_gallery.png").exists()
    assert records[2]["largest_error"] < 1e-4 < records[1]["largest_error"]
    assert "explain `exact`, and the last two `coarse`" in text
    with pytest.raises(SystemExit):
        images.main([*arguments, "--preset=cpu", "--runs=typo"])
