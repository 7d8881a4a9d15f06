"""The report's figures.

`charts`, `sensitivity`, `critical_difference`, `recovery`, `of_models` and `of_samples` make the figures. They share
`selection` (which rows to show), `captions` (the words), `plotting` and `drawing` (the marks) and `style` (the look).
"""
