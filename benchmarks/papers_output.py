"""Tables and plots as docs/papers.md holds them."""

from io import BytesIO
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from flowsift.study.figures import to_png


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n")
    for row in [table.columns, ["---"] * table.shape[1], *table.to_numpy(object)]:
        print(f"| {' | '.join(map(str, row))} |")


def draw(figure: Figure, path: Path) -> None:
    """With a palette, a plot takes a third of the space in the repository."""
    Image.open(BytesIO(to_png(figure, dpi=90))).convert("RGB").quantize(255).save(path)
