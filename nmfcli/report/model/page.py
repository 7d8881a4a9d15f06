"""The page that `nmf inspect` writes of a model, and the figure of `nmf fit --plot`."""

from matplotlib.figure import Figure

from nmfcli.models.model import Model
from nmfcli.report.document import Document, Entry, Picture, Section, Table
from nmfcli.report.figures import style
from nmfcli.report.figures.style import safe_label
from nmfcli.report.model.components import Components, model_facts
from nmfcli.report.model.pictures import views

LISTED_SAMPLES = 5  # for each component


def model_figure(model: Model) -> Figure:
    """Return one figure with all of the model's pictures, one above the other."""
    model_views = views(model, Components.of(model))
    heights = [view.height + 0.2 for view in model_views]
    figure = style.canvas(0.4 + sum(heights))
    figure.suptitle(safe_label(f"{model.about.recipe.method} on {model.about.dataset}"))
    if model_views:
        subfigures = figure.subfigures(len(model_views), squeeze=False, height_ratios=heights)
        for subfigure, view in zip(subfigures[:, 0], model_views, strict=True):
            subfigure.suptitle(view.title, fontweight="bold")
            view.draw(subfigure)
    return figure


def document(model: Model, components: Components | None, top: int) -> Document:
    """Return the page: how the model was made, its pictures, and its components with their `top` features."""
    facts = model_facts(model.about)
    fact_rows = [[Entry(name), Entry(text)] for name, text in facts.items()]
    sections = [Section("The model", tables=[Table("How it was made", ["", ""], fact_rows, text_columns=2)])]

    pictures = []
    for view in views(model, components, top):
        figure = style.canvas(view.height)
        view.draw(figure)
        pictures.append(Picture(view.title, f"{view.title}. {view.caption}", figure))
    if pictures:
        sections.append(Section("Pictures", pictures=pictures))

    if components:
        listed_features = 0 if model.about.layout.shape else top  # the pixels of images have no names to list
        sections.append(Section("Components", tables=[_component_table(components, listed_features)]))
    return Document("NMF model", f"{facts['method']} on {model.about.dataset}.", notes=[], sections=sections)


def _component_table(components: Components, top_features: int) -> Table:
    header, *rows = components.text_rows(top_features, LISTED_SAMPLES)
    notes = ["A share is the component's part of the fit's total. Top samples have its largest coefficients."]
    if "stability" in header:
        notes.append("Stability is the mean cosine between what any two starts found for the component.")
    if components.absent_note:
        notes.append(components.absent_note)
    entries = [list(map(Entry, row)) for row in rows]
    return Table("Components", header, entries, text_columns=len(header), notes=notes)
