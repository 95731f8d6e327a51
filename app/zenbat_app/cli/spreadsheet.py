"""Keeps users' text in a CSV from being run as a formula."""

import re

# A spreadsheet runs a cell that starts with one of these. Some take the full-width forms too.
# In much of Europe, Excel starts a cell after each `;`, even between the quotes of a later column.
_FORMULA_START = re.compile(r'(?:^|(?<=;))(?=[\s"]*[-=+@＝＋－＠])')


def text_cell(text: str) -> str:
    return _FORMULA_START.sub("'", text)
