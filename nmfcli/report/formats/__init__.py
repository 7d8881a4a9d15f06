"""A document as HTML, Markdown or LaTeX. Each format escapes all text, so that no name can act as markup."""
