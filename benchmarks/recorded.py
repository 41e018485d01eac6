"""Scores on MVSA's folds, which take too long to measure each time that they are shown."""

import json
from pathlib import Path
from typing import Any

from filelock import FileLock

from models.folder.hub import cache_folder
from models.loading import Runtime

RESULTS = Path(__file__).with_name("accuracy.json")


def recorded() -> dict[str, dict[str, Any]]:
    return json.loads(RESULTS.read_bytes()) if RESULTS.exists() else {}


def record(row: str, scores: dict[str, Any], runtime: Runtime) -> None:
    """`scores` as `train --folds --json` prints them."""
    figures = {"rows": scores["rows"], "runtime": runtime}
    figures["calibration_error"] = round(scores["calibration_error"], 3)
    for name in ("accuracy", "weighted_f1"):
        score = scores[name]
        figures |= {
            name: round(score["value"], 1),
            f"{name}_interval": f"{score['low']:.1f}-{score['high']:.1f}",
        }
    with FileLock(cache_folder() / "accuracy.lock"):
        lines = (f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in (recorded() | {row: figures}).items())
        RESULTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
