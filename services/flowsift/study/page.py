"""A report as one HTML file that needs nothing else."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from flowsift.study.figures import to_png


@dataclass(frozen=True, eq=False)
class Section:
    """A heading and a paragraph, then whichever of the rest it has. Table cells are text."""

    title: str
    text: str
    code: str = ""
    figure: Figure | None = None
    table: pd.DataFrame | None = None


def write_page(path: Path, title: str, notes: Sequence[str], sections: Sequence[Section]) -> None:
    pages = Environment(
        loader=PackageLoader("flowsift.study", "."), autoescape=True, undefined=StrictUndefined
    )
    pages.filters["png"] = lambda figure: b64encode(to_png(figure)).decode()
    page = pages.get_template("page.html").render(title=title, notes=notes, sections=sections)
    path.write_text(page, "utf-8")
