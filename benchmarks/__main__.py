"""Runs the named benchmarks, or all of them, and writes each one's table to a Markdown file."""

import argparse
import compileall
from pathlib import Path

import nmfcli
from benchmarks import (
    answers,
    commands,
    confidence,
    estimators,
    features,
    gpu,
    growth,
    headline,
    reading,
    released,
    solvers,
    video,
)
from nmfcli.core.errors import Unavailable
from nmfcli.runner.provenance import provenance

PARTS = {
    "headline": headline.set_aside,
    "development": headline.development,
    "nmf": solvers.least_squares,
    "kl": solvers.divergence,
    "beta": solvers.itakura_saito,
    "rules": solvers.rules,
    "released": released.fits,
    "released-rank": released.rank_survey,
    "encoders": estimators.encoders,
    "weights": estimators.weights,
    "batches": estimators.batches,
    "features": features.features,
    "command": commands.whole_command,
    "fit": commands.fit_without_labels,
    "rank": commands.rank_survey,
    "runner": commands.runner,
    "large": growth.larger_than_memory,
    "growth": growth.growth,
    "answers": answers.answers,
    "gpu": gpu.gpu,
    "reading": reading.tables,
    "saliency": video.saliency,
    "confidence": confidence.confidence,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("parts", nargs="*", help=f"some of: {' '.join(PARTS)}; all by default")
parser.add_argument("--out", type=Path, default=Path("results/bench"))
arguments = parser.parse_args()
for name in arguments.parts:
    if name not in PARTS:
        parser.error(f"unknown part {name}")
arguments.out.mkdir(parents=True, exist_ok=True)
compileall.compile_dir(Path(nmfcli.__file__).parent, quiet=1)  # as pip does, so that no command compiles the source
print(provenance())
for name in arguments.parts or PARTS:
    try:
        text = PARTS[name](arguments.out)
    except Unavailable as error:
        print(f"\n## {name}: skipped. {error}", flush=True)
        continue
    (arguments.out / f"{name}.md").write_text(text + "\n")
    print(f"\n## {name}\n\n{text}", flush=True)
