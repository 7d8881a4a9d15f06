"""A document as HTML, Markdown or LaTeX. Each format escapes all text, so that no name can act as markup."""

from nmfcli.report.formats.html import page as page  # MOVED
from nmfcli.report.formats.markdown import markdown_grid as markdown_grid  # MOVED
