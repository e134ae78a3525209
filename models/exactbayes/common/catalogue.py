"""The problems, in teaching order. Finding them imports none."""

import re
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
PROBLEMS: list[str] = re.findall(
    r"\.problems\.(\w+)\.problem", (PACKAGE / "__init__.pyi").read_text()
)
