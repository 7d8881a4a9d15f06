"""The suite of planted problems. Defaults are chosen on DEVELOPMENT, and the docs report HELD_OUT."""

from nmfcli.core.hashing import random_stream
from nmfcli.data.known.planted import Design, Draw, draw

DEVELOPMENT = (
    Design("mixtures", 100, 60, 3, "even", 0.02),
    Design("mixtures", 40, 30, 2, "even", 0.05),
    Design("mixtures", 600, 40, 5, "even", 0.1),
    Design("mixtures", 50, 500, 4, "even", 0.01, overlap=0.5),
    Design("mixtures", 200, 150, 12, "even", 0.05),
    Design("mixtures", 150, 100, 5, "even", 0.005, decay=0.5),
    Design("mixtures", 80, 50, 1, "even", 0.1),
    Design("mixtures", 300, 120, 8, "even", 0.1, overlap=0.3),
    Design("spectra", 100, 300, 4, "even", 0.01),
    Design("spectra", 400, 80, 3, "even", 0.03, overlap=0.6),
    Design("spectra", 60, 200, 6, "even", 0.003, decay=0.7),
    Design("spectra", 120, 250, 5, "even", 0.001, overlap=0.9),
    Design("mixtures", 200, 80, 6, "proportional", 0.1),
    Design("mixtures", 60, 300, 3, "proportional", 0.3, decay=0.5),
    Design("spectra", 150, 200, 5, "proportional", 0.05),
    Design("mixtures", 120, 90, 4, "poisson", 500),
    Design("spectra", 200, 150, 7, "poisson", 50_000, overlap=0.4),
    Design("counts", 300, 96, 5, "poisson", 2000),
    Design("counts", 500, 96, 14, "poisson", 10_000, overlap=0.3),
    Design("counts", 60, 400, 3, "poisson", 300),
    Design("counts", 250, 120, 6, "overdispersed", 3000),
    Design("counts", 400, 500, 8, "poisson", 100),
    Design("cells", 600, 400, 5, "poisson", 1500),
    Design("cells", 500, 500, 7, "overdispersed", 3000),
)

HELD_OUT = (
    Design("mixtures", 120, 50, 4, "even", 0.03),
    Design("mixtures", 30, 45, 3, "even", 0.02),
    Design("mixtures", 1000, 25, 3, "even", 0.05, overlap=0.4),
    Design("mixtures", 70, 700, 7, "even", 0.08),
    Design("mixtures", 250, 200, 15, "even", 0.02, overlap=0.2),
    Design("mixtures", 180, 70, 6, "even", 0.003, decay=0.5),
    Design("mixtures", 45, 110, 1, "even", 0.05),
    Design("mixtures", 160, 160, 2, "even", 0.15),
    Design("spectra", 80, 450, 3, "even", 0.02, decay=0.5),
    Design("spectra", 500, 100, 5, "even", 0.01, overlap=0.3),
    Design("spectra", 150, 350, 9, "even", 0.005),
    Design("spectra", 90, 180, 4, "even", 0.002, overlap=0.85),
    Design("mixtures", 350, 50, 4, "proportional", 0.2, overlap=0.3),
    Design("mixtures", 130, 130, 10, "proportional", 0.05),
    Design("spectra", 70, 260, 3, "proportional", 0.1, decay=0.6),
    Design("mixtures", 220, 60, 7, "poisson", 3000),
    Design("spectra", 100, 300, 4, "poisson", 8000),
    Design("counts", 200, 78, 4, "poisson", 500, decay=0.6),
    Design("counts", 600, 96, 11, "poisson", 4000),
    Design("counts", 40, 250, 2, "poisson", 2000, overlap=0.6),
    Design("counts", 350, 80, 9, "overdispersed", 5000),
    Design("counts", 700, 350, 6, "poisson", 60),
    Design("cells", 450, 600, 4, "poisson", 800),
    Design("cells", 800, 300, 8, "overdispersed", 2000),
)


def drawn(design: Design, seed: int = 0) -> Draw:
    return draw(design, random_stream("suite", repr(design), seed))


def title(design: Design) -> str:
    parts = [f"{design.kind} {design.samples} × {design.features}", f"rank {design.rank}"]
    parts.append(f"{design.noise} {design.level:g}")
    if design.overlap:
        parts.append(f"overlap {design.overlap:g}")
    if design.decay != 1:
        parts.append(f"decay {design.decay:g}")
    return ", ".join(parts)
