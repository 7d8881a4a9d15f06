"""Runs one field's usual tool: `python field_peers.py NAME FOLDER ARGUMENT`. It prints the tool's seconds last.

These tools have an environment of their own, so this file imports nothing of ours. Each reads `counts.txt` in the
folder, which has a sample in each row, and writes `result.txt` there.
"""

import sys
import time
from pathlib import Path

import pandas as pd


def _write_transposed(folder: Path) -> str:
    """Write the counts with a mutation type in each row, as SigProfiler wants them, and return the file's path."""
    counts = pd.read_csv(folder / "counts.txt", sep="\t", index_col=0)
    path = folder / "by_type.txt"
    counts.T.to_csv(path, sep="\t", index_label="MutationType")
    return str(path)


def assignment(folder: Path, catalogue: str) -> tuple[float, pd.DataFrame]:
    """Refit with SigProfilerAssignment, without its rules on which signatures every real tumour has or has together."""
    from SigProfilerAssignment import Analyzer

    samples = _write_transposed(folder)
    options = {"make_plots": False, "export_probabilities": False, "cpu": 1}
    priors = {"connected_sigs": False, "add_background_signatures": False}
    began = time.perf_counter()
    Analyzer.cosmic_fit(samples, str(folder / "out"), signature_database=catalogue, **options, **priors)
    seconds = time.perf_counter() - began
    return seconds, pd.read_csv(next(folder.rglob("Assignment_Solution_Activities.txt")), sep="\t", index_col=0)


def extractor(folder: Path, starts: str) -> tuple[float, pd.DataFrame]:
    """Find three signatures with SigProfilerExtractor. Its own cap is a million iterations, which is too slow here."""
    from SigProfilerExtractor import sigpro

    samples = _write_transposed(folder)
    options = {"minimum_signatures": 3, "maximum_signatures": 3, "max_nmf_iterations": 30_000}
    began = time.perf_counter()
    sigpro.sigProfilerExtractor(
        "matrix", str(folder / "out"), samples, **options, nmf_replicates=int(starts), stop_after_extraction=True
    )
    seconds = time.perf_counter() - began
    return seconds, pd.read_csv(next(folder.rglob("SBS96_S3_Signatures.txt")), sep="\t", index_col=0).T


def cnmf(folder: Path, rank_and_starts: str) -> tuple[float, pd.DataFrame]:
    """Find each cell's usage with cNMF."""
    from cnmf import cNMF

    rank, starts = map(int, rank_and_starts.split(","))
    began = time.perf_counter()
    run = cNMF(str(folder / "out"), "cells")
    run.prepare(str(folder / "counts.txt"), [rank], starts, seed=0)
    run.factorize()
    run.combine()
    run.consensus(rank, density_threshold=0.5, show_clustering=False, build_ref=False)
    usage = run.load_results(rank, density_threshold=0.5)[0]
    return time.perf_counter() - began, usage


TOOLS = {"assignment": assignment, "extractor": extractor, "cnmf": cnmf}

if __name__ == "__main__":
    name, folder_name, argument = sys.argv[1:]
    seconds, result = TOOLS[name](Path(folder_name), argument)
    result.to_csv(Path(folder_name, "result.txt"), sep="\t")
    print(f"\n{seconds}")
