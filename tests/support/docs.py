"""Examples from the manual, so that tests run what users paste."""

import re
from pathlib import Path


def pasted(page, language, number=0):
    text = (Path(__file__).parents[2] / "docs" / f"{page}.md").read_text()
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", text)[number]
