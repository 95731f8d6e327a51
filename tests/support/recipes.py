"""The recipes, as the manual prints them."""

import re
from pathlib import Path

MANUAL = Path(__file__).parents[2] / "docs" / "recipes.md"


def recipe(language):
    (code,) = re.findall(rf"^```{language}\n(.*?)^```", MANUAL.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    return code
