"""What `nmf rank` found: a line for each rank, a page, and each sample's cluster."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nmfcli.core.errors import NmfError
from nmfcli.core.text import counted
from nmfcli.evaluation.consensus import MOST_SAMPLES, Agreement, agreement
from nmfcli.pipelines.model import load_model
from nmfcli.pipelines.rank_choice import Errors, suggested
from nmfcli.report import wording
from nmfcli.report.document import Document, Entry, Picture, Section, Table
from nmfcli.report.rows import Row

MEASURES = {
    "heldout_error": "held-out error (%)",
    "cophenetic": "cophenetic correlation",
    "dispersion": "dispersion",
    "stability": "stability",
}
MOST_MAPS = 20
HOW = (
    "Held-out error: a tenth of the entries is hidden and the rest is fitted; this is the median over the starts. The "
    "suggested rank is the smallest whose error can't be told from the best. The other three come from fits of all "
    "entries, and are 1 where all starts agree. Cophenetic correlation and dispersion say how clearly the same samples "
    "share their largest component, and stability is the mean cosine of matched basis vectors."
)


def errors_of(rows: list[Row]) -> Errors:
    """A start that failed has an infinite error."""
    return {row.config.rank or 0: [own.scores["error"] if own else math.inf for own in row.results] for row in rows}


def _agreement(row: Row) -> Agreement:
    results = sorted(row.details(), key=lambda result: result.objective[-1])
    fits: list[Any] = [load_model(row.store.model_path(result.task)).predictor for result in results]
    return agreement([(fit.basis, fit.coefficients) for fit in fits])


@dataclass(frozen=True)
class Survey:
    title: str
    errors: Errors
    agreements: dict[int, Agreement]

    @classmethod
    def of(cls, rows: list[Row]) -> "Survey":
        """A rank at which most starts failed is left out."""
        if not (rows := [row for row in rows if 2 * len(row.done) > len(row.results)]):
            raise NmfError("most fits failed at every rank")
        title = f"{wording.label(rows[0])} on {rows[0].data.title}, {counted(len(rows[0].results), 'start')}"
        return cls(title, errors_of(rows), {row.config.rank or 0: _agreement(row) for row in rows})

    @property
    def verdict(self) -> str:
        rank, ranks = suggested(self.errors), sorted(self.errors)
        edge = "largest" if rank == ranks[-1] else "smallest" if rank == ranks[0] > 1 else ""
        return f"Suggested rank: {rank}." + (f" It is the {edge} that was tried; --rank tries others." if edge else "")

    def lines(self) -> list[dict[str, Any]]:
        return [
            {"rank": rank, "heldout_error": float(np.median(self.errors[rank]))}
            | {name: getattr(own, name) for name in list(MEASURES)[1:]}
            for rank, own in sorted(self.agreements.items())
        ]

    def table(self) -> Table:
        rows = [
            [Entry(text, bold=line["rank"] == suggested(self.errors)) for text in (str(line["rank"]), *numbers)]
            for line in self.lines()
            for numbers in [[f"{line['heldout_error']:.2f}", *(f"{line[name]:.3f}" for name in list(MEASURES)[1:])]]
        ]
        return Table(self.title, ["rank", *MEASURES.values()], rows, text_columns=0, notes=[HOW])

    def clusters(self, names: list[str]) -> list[list[object]]:
        ranks = sorted(self.agreements)
        columns = zip(names, *(self.agreements[rank].clusters.tolist() for rank in ranks), strict=True)
        return [["sample", *ranks], *map(list, columns)]

    def document(self) -> Document:
        from nmfcli.report.charts import panels

        lines, chosen = self.lines(), suggested(self.errors)
        ranks = [line["rank"] for line in lines]
        curves, every = panels(4, 2, 2.0)
        for axes, (name, label) in zip(every, MEASURES.items(), strict=True):
            axes.plot(ranks, [line[name] for line in lines], "o-")
            axes.axvline(chosen, color="#888888", linestyle="--", zorder=0)
            axes.set(xlabel="rank", ylabel=label)
            axes.locator_params(axis="x", integer=True)
            axes.ticklabel_format(axis="y", useOffset=False)
            axes.grid(True)
        quartiles = np.array([np.percentile(self.errors[rank], (25, 75), method="nearest") for rank in ranks])
        every[0].fill_between(ranks, *quartiles.T, alpha=0.2)
        shown = sorted(sorted(ranks, key=lambda rank: abs(rank - chosen))[:MOST_MAPS])
        maps, every = panels(len(shown), 4, 1.75)
        for axes, rank in zip(every, shown, strict=True):
            image = axes.imshow(self.agreements[rank].consensus, cmap="Blues", vmin=0, vmax=1)
            axes.set(title=f"rank {rank}", xticks=[], yticks=[])
            axes.spines[:].set_visible(True)
        maps.colorbar(image, ax=every, shrink=min(0.8, 4 / len(shown)), label="share of starts")
        caption = "How often two samples share their largest component. Clean blocks are stable clusters."
        if len(self.agreements[chosen].clusters) > MOST_SAMPLES:
            caption += f" These are {MOST_SAMPLES:,} samples, drawn at random."
        pictures = [
            Picture("curves", "The dashed line is the suggested rank, and the band holds half of the starts.", curves),
            Picture("consensus", caption, maps),
        ]
        return Document("NMF rank", self.verdict, [], [Section("By rank", [], [self.table()], pictures)])
