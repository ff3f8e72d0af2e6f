"""Redraw docs/pictures from the examples that are named, or from all of them."""

import runpy
import sys
import warnings
from pathlib import Path

import matplotlib
from PIL import Image

DOCS = Path(__file__).resolve().parent

matplotlib.use("agg")
matplotlib.rcParams["axes.titlesize"] = 11
warnings.filterwarnings("ignore", "FigureCanvasAgg is non-interactive")
for script in sorted((DOCS.parent / "examples").glob("*.py")):
    if script.stem in sys.argv[1:] or not sys.argv[1:]:
        picture = DOCS / "pictures" / f"{script.stem}.png"
        runpy.run_path(str(script))["figure"].savefig(picture, dpi=100)
        # A palette keeps the files small.
        image = Image.open(picture).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
        image.save(picture, optimize=True)
