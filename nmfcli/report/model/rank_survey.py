"""What `nmf rank` found: a line for each rank, a page, and each sample's cluster."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nmfcli.core.errors import NmfError
from nmfcli.core.text import counted, csv_text
from nmfcli.evaluation.consensus import MOST_SAMPLES, Agreement, agreement
from nmfcli.models.model import load_model
from nmfcli.report import wording
from nmfcli.report.document import Document, Entry, Picture, Section, Table
from nmfcli.report.rows import Row
from nmfcli.selection.rank_choice import Choice, Errors, choice

MEASURES = {
    "heldout_error": "held-out error (%)",
    "cophenetic": "cophenetic correlation",
    "dispersion": "dispersion",
    "stability": "stability",
}
MOST_MAPS = 20
AGREEMENT_MEASURES = list(MEASURES)[1:]
HOW = (
    "Held-out error: up to a tenth of the entries is hidden and the rest is fitted; this is the median over the "
    "starts, with the noise evened out over samples and features. The suggested rank is the last whose components "
    "stand above the noise. The other three come from fits of all entries, and are 1 where all starts agree. "
    "Cophenetic correlation and dispersion say how clearly the same samples share their largest component, and "
    "stability is the mean cosine of matched basis vectors."
)
SAME_STARTS = "With --init nndsvd all starts are nearly the same, so their agreement is not shown."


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
    choice: Choice
    error_of_means: float
    starts_differ: bool

    @classmethod
    def of(cls, rows: list[Row], errors_of_means: list[float], noise_share: float) -> "Survey":
        """Gather the rows. A rank at which most starts failed is left out."""
        rows = [row for row in rows if 2 * len(row.done) > len(row.results)]
        if not rows:
            raise NmfError("most fits failed at every rank")
        first = rows[0]
        errors = errors_of(rows)
        return cls(
            title=f"{wording.label(first)} on {first.data.title}, {counted(len(first.results), 'start')}",
            errors=errors,
            agreements={row.config.rank or 0: _agreement(row) for row in rows},
            choice=choice(errors, errors_of_means, noise_share),
            error_of_means=float(np.median(errors_of_means)),
            starts_differ=first.config.flat["init"] != "nndsvd",
        )

    @property
    def verdict(self) -> str:
        rank = self.choice.rank
        ranks = sorted(self.errors)
        suggestion = f"Suggested rank: {rank}."
        if not self.choice.has_structure:
            return (
                f"{suggestion} But the data shows no structure beyond the mean: the features' means alone predict "
                f"the hidden entries about as well, with an error of {self.error_of_means:.2f}."
            )
        if self.choice.is_clear:
            return f"{suggestion} It is evident: the error falls up to there, and then levels off."
        if rank == ranks[-1]:
            return f"{suggestion} It is the largest that was tried; --rank tries others."
        if rank == ranks[0] > 1:
            return f"{suggestion} It is the smallest that was tried; --rank tries others."
        near = sorted({rank, *self.choice.near_best})
        if len(near) == 1:
            return f"{suggestion} But no one rank is evident in these errors."
        return (
            f"{suggestion} But no one rank is evident: the errors from {near[0]} to {near[-1]} are much alike. "
            "Choose among those by their stability, and by what their components mean."
        )

    def lines(self) -> list[dict[str, Any]]:
        lines = []
        for rank, agreeing in sorted(self.agreements.items()):
            measures = {name: getattr(agreeing, name) if self.starts_differ else None for name in AGREEMENT_MEASURES}
            lines.append({"rank": rank, "heldout_error": float(np.median(self.errors[rank])), **measures})
        return lines

    def facts(self) -> dict[str, Any]:
        """Return what --json prints."""
        return {
            "suggested": self.choice.rank,
            "clear": self.choice.is_clear,
            "structure": self.choice.has_structure,
            "verdict": self.verdict,
            "error_of_means": self.error_of_means,
            "ranks": self.lines(),
        }

    @property
    def _measures(self) -> list[str]:
        return list(MEASURES) if self.starts_differ else ["heldout_error"]

    def table(self) -> Table:
        rows = []
        for line in self.lines():
            texts = [str(line["rank"]), f"{line['heldout_error']:.2f}"]
            texts += [f"{line[name]:.3f}" for name in self._measures[1:]]
            rows.append([Entry(text, bold=line["rank"] == self.choice.rank) for text in texts])
        header = ["rank", *(MEASURES[name] for name in self._measures)]
        return Table(
            self.title, header, rows, text_columns=0, notes=[HOW] if self.starts_differ else [HOW, SAME_STARTS]
        )

    def clusters(self, names: list[str]) -> list[list[object]]:
        ranks = sorted(self.agreements)
        columns = zip(names, *(self.agreements[rank].clusters.tolist() for rank in ranks), strict=True)
        return [["sample", *ranks], *map(list, columns)]

    def consensus_csv(self, rank: int, names: list[str]) -> str:
        """Return one rank's consensus matrix. It has few distinct values, so each is spelt only once."""
        agreeing = self.agreements[rank]
        shown = [names[place] for place in agreeing.samples]
        values = np.unique(agreeing.consensus)
        texts = np.array([f"{value:.4g}" for value in values], object)
        lines = [csv_text([["sample", *shown]])]
        for name, row in zip(shown, texts[np.searchsorted(values, agreeing.consensus)], strict=True):
            lines.append(csv_text([[name, ""]]).removesuffix("\n") + ",".join(row) + "\n")
        return "".join(lines)

    def document(self) -> Document:
        pictures = [self._curves()]
        if self.starts_differ:
            pictures.append(self._consensus_maps())
        return Document("NMF rank", self.verdict, [], [Section("By rank", [], [self.table()], pictures)])

    def _curves(self) -> Picture:
        from nmfcli.report.figures.charts import panels

        lines = self.lines()
        ranks = [line["rank"] for line in lines]
        figure, every = panels(len(self._measures), 2, 2.0)
        for axes, name in zip(every, self._measures, strict=True):
            axes.plot(ranks, [line[name] for line in lines], "o-")
            axes.axvline(self.choice.rank, color="#888888", linestyle="--", zorder=0)
            axes.set(xlabel="rank", ylabel=MEASURES[name])
            axes.locator_params(axis="x", integer=True)
            axes.ticklabel_format(axis="y", useOffset=False)
            axes.grid(True)
        quartiles = np.array([np.percentile(self.errors[rank], (25, 75), method="nearest") for rank in ranks])
        every[0].fill_between(ranks, *quartiles.T, alpha=0.2)
        return Picture(
            "curves", "The dashed line is the suggested rank, and the band holds half of the starts.", figure
        )

    def _consensus_maps(self) -> Picture:
        from nmfcli.report.figures.charts import panels

        chosen = self.choice.rank
        shown = sorted(sorted(self.agreements, key=lambda rank: abs(rank - chosen))[:MOST_MAPS])
        figure, every = panels(len(shown), 4, 1.75)
        for axes, rank in zip(every, shown, strict=True):
            order = self.agreements[rank].order
            image = axes.imshow(self.agreements[rank].consensus[np.ix_(order, order)], cmap="Blues", vmin=0, vmax=1)
            axes.set(title=f"rank {rank}", xticks=[], yticks=[])
            axes.spines[:].set_visible(True)
        figure.colorbar(image, ax=every, shrink=min(0.8, 4 / len(shown)), label="share of starts")
        caption = "How often two samples share their largest component. Clean blocks are stable clusters."
        if len(self.agreements[chosen].clusters) > MOST_SAMPLES:
            caption += f" These are {MOST_SAMPLES:,} samples, drawn at random."
        return Picture("consensus", caption, figure)
