"""What `nmf rank` found: a line for each rank, a page, and each sample's cluster."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nmfcli.core.errors import NmfError
from nmfcli.core.text import counted, csv_text
from nmfcli.evaluation.consensus import MAX_CONSENSUS_SAMPLES, Agreement, measure_agreement
from nmfcli.evaluation.results import Result
from nmfcli.models.model import load_model
from nmfcli.report import wording
from nmfcli.report.document import Document, Entry, Picture, Section, Table
from nmfcli.report.rows import Row
from nmfcli.selection.rank_choice import Choice, Errors, assess_ranks

MEASURE_TITLES = {
    "heldout_error": "held-out error (%)",
    "cophenetic": "cophenetic correlation",
    "dispersion": "dispersion",
    "stability": "stability",
}
AGREEMENT_MEASURES = ("cophenetic", "dispersion", "stability")  # the fields of `Agreement` among them
MAX_CONSENSUS_MAPS = 20
EXPLANATION = (
    "Held-out error: up to a tenth of the entries is hidden and the rest is fitted; this is the median over the "
    "starts, with the noise evened out over samples and features. The suggested rank is the last whose components "
    "stand above the noise. The other three measures come from fits of all entries, and are 1 where all starts "
    "agree. Cophenetic correlation and dispersion say how clearly the same samples share their largest component, "
    "and stability is the mean cosine of matched basis vectors."
)
SAME_STARTS = "With --init nndsvd all starts are nearly the same, so their agreement is not shown."


def errors_by_rank(rows: list[Row]) -> Errors:
    """Return the held-out error of each start at each rank. A start that failed has an infinite error."""
    errors = {}
    for row in rows:
        errors[row.config.rank or 0] = [_error(result) for result in row.results]
    return errors


def _error(result: Result | None) -> float:
    return result.scores["error"] if result else math.inf


def _agreement(row: Row) -> Agreement:
    """Return how well the starts at one rank agree, from their saved models."""
    factors = []
    for result in sorted(row.details(), key=lambda result: result.objective[-1]):  # the best start first
        fit: Any = load_model(row.store.model_path(result.task)).predictor
        factors.append((fit.basis, fit.coefficients))
    return measure_agreement(factors)


@dataclass(frozen=True)
class Survey:
    """The errors and the agreement of the starts at each rank, and the rank that they suggest."""

    title: str
    errors: Errors
    agreements: dict[int, Agreement]  # by rank
    choice: Choice
    error_of_means: float  # of predicting each hidden entry by its feature's mean
    starts_differ: bool  # if they don't, their agreement says nothing

    @classmethod
    def of(cls, rows: list[Row], errors_of_means: list[float], noise_share: float) -> "Survey":
        """Gather the rows. A rank at which half of the starts or more failed is left out."""
        rows = [row for row in rows if 2 * len(row.done) > len(row.results)]
        if not rows:
            raise NmfError("most fits failed at every rank")
        first = rows[0]
        errors = errors_by_rank(rows)
        return cls(
            title=f"{wording.label(first)} on {first.data.title}, {counted(len(first.results), 'start')}",
            errors=errors,
            agreements={row.config.rank or 0: _agreement(row) for row in rows},
            choice=assess_ranks(errors, errors_of_means, noise_share),
            error_of_means=float(np.median(errors_of_means)),
            starts_differ=first.config.flat["init"] != "nndsvd",
        )

    @property
    def verdict(self) -> str:
        """The suggested rank, and how far to trust it, in words."""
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
            "Choose among these ranks by their stability, and by what their components mean."
        )

    def lines(self) -> list[dict[str, Any]]:
        """Return each rank with its measures."""
        lines = []
        for rank in sorted(self.agreements):
            line: dict[str, Any] = {"rank": rank, "heldout_error": float(np.median(self.errors[rank]))}
            for name in AGREEMENT_MEASURES:
                line[name] = getattr(self.agreements[rank], name) if self.starts_differ else None
            lines.append(line)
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
    def _shown_measures(self) -> list[str]:
        return list(MEASURE_TITLES) if self.starts_differ else ["heldout_error"]

    def table(self) -> Table:
        """Return the measures by rank, with the suggested rank in bold."""
        rows = []
        for line in self.lines():
            texts = [str(line["rank"]), f"{line['heldout_error']:.2f}"]
            if self.starts_differ:
                texts += [f"{line[name]:.3f}" for name in AGREEMENT_MEASURES]
            is_suggested = line["rank"] == self.choice.rank
            rows.append([Entry(text, bold=is_suggested) for text in texts])

        header = ["rank", *(MEASURE_TITLES[name] for name in self._shown_measures)]
        notes = [EXPLANATION]
        if not self.starts_differ:
            notes.append(SAME_STARTS)
        return Table(self.title, header, rows, text_columns=0, notes=notes)

    def clusters(self, names: list[str]) -> list[list[object]]:
        """Return a header, and for each sample its name and its cluster at each rank."""
        ranks = sorted(self.agreements)
        columns = [self.agreements[rank].clusters.tolist() for rank in ranks]
        rows: list[list[object]] = [["sample", *ranks]]
        rows += [list(row) for row in zip(names, *columns, strict=True)]
        return rows

    def consensus_csv(self, rank: int, names: list[str]) -> str:
        """Return one rank's consensus matrix as CSV. It has few distinct values, so each is formatted only once."""
        consensus = self.agreements[rank].consensus
        shown_names = [names[sample] for sample in self.agreements[rank].samples]
        distinct_values = np.unique(consensus)
        distinct_texts = np.array([f"{value:.4g}" for value in distinct_values], object)
        cells = distinct_texts[np.searchsorted(distinct_values, consensus)]

        lines = [csv_text([["sample", *shown_names]])]
        for name, row in zip(shown_names, cells, strict=True):
            name_and_comma = csv_text([[name, ""]]).removesuffix("\n")  # only the name may need quotes
            lines.append(name_and_comma + ",".join(row) + "\n")
        return "".join(lines)

    def document(self) -> Document:
        pictures = [self._curves()]
        if self.starts_differ:
            pictures.append(self._consensus_maps())
        section = Section("By rank", tables=[self.table()], pictures=pictures)
        return Document("NMF rank", self.verdict, notes=[], sections=[section])

    def _curves(self) -> Picture:
        """Draw each measure against the rank."""
        from nmfcli.report.figures.plotting import panels

        lines = self.lines()
        ranks = [line["rank"] for line in lines]
        figure, all_axes = panels(len(self._shown_measures), 2, 2.0)
        for axes, name in zip(all_axes, self._shown_measures, strict=True):
            axes.plot(ranks, [line[name] for line in lines], "o-")
            axes.axvline(self.choice.rank, color="#888888", linestyle="--", zorder=0)
            axes.set(xlabel="rank", ylabel=MEASURE_TITLES[name])
            axes.locator_params(axis="x", integer=True)
            axes.ticklabel_format(axis="y", useOffset=False)
            axes.grid(True)
        quartiles = np.array([np.percentile(self.errors[rank], (25, 75), method="nearest") for rank in ranks])
        all_axes[0].fill_between(ranks, quartiles[:, 0], quartiles[:, 1], alpha=0.2)
        caption = "The dashed line is the suggested rank, and the band holds half of the starts."
        return Picture("curves", caption, figure)

    def _consensus_maps(self) -> Picture:
        """Draw the consensus matrices of the ranks nearest to the suggested one."""
        from nmfcli.report.figures.plotting import panels

        suggested = self.choice.rank
        nearest_first = sorted(self.agreements, key=lambda rank: abs(rank - suggested))
        shown_ranks = sorted(nearest_first[:MAX_CONSENSUS_MAPS])
        figure, all_axes = panels(len(shown_ranks), 4, 1.75)
        for axes, rank in zip(all_axes, shown_ranks, strict=True):
            order = self.agreements[rank].order
            image = axes.imshow(self.agreements[rank].consensus[np.ix_(order, order)], cmap="Blues", vmin=0, vmax=1)
            axes.set(title=f"rank {rank}", xticks=[], yticks=[])
            axes.spines[:].set_visible(True)
        figure.colorbar(image, ax=all_axes, shrink=min(0.8, 4 / len(shown_ranks)), label="share of starts")
        caption = "How often two samples share their largest component. Clean blocks are stable clusters."
        if len(self.agreements[suggested].clusters) > MAX_CONSENSUS_SAMPLES:
            caption += f" These are {MAX_CONSENSUS_SAMPLES:,} samples, drawn at random."
        return Picture("consensus", caption, figure)
