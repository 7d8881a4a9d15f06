"""A document as one HTML page, with its pictures inside. The layout is in templates/report.html.j2."""

import base64
from collections.abc import Callable

import jinja2

from nmfcli.report.document import Document, Picture
from nmfcli.report.figures import style


def page(document: Document) -> str:
    """Draw the document's pictures, and return it as HTML."""
    return render(document, lambda picture: style.rendered(picture.figure, "png"))


def render(document: Document, png_of: Callable[[Picture], bytes]) -> str:
    """Return the document as HTML. `png_of` gives the PNG file of a picture."""

    def base64_png(picture: Picture) -> str:
        return base64.b64encode(png_of(picture)).decode()

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nmfcli.report"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    text = environment.get_template("report.html.j2").render(document=document, base64_png=base64_png)
    # A file name that is not UTF-8 holds lone surrogates, which could not be written.
    return text.encode(errors="backslashreplace").decode()
