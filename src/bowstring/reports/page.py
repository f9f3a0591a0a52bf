"""What every report shares: one self-contained HTML page, and one style of figure."""

import base64
import io
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import matplotlib as mpl
from matplotlib.figure import Figure

from bowstring.core.files import replacing

# Okabe and Ito's colours, which stay apart for colour-blind readers.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#000000")
STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#666666",
    "axes.grid": True,
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "figure.constrained_layout.use": True,
    "figure.figsize": (7.5, 3.2),
    "font.size": 9,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "savefig.dpi": 200,
    "text.parse_math": False,  # users' labels hold dollar signs
    "text.usetex": False,
}

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("bowstring.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@contextmanager
def figure_style() -> Iterator[None]:
    """Build figures inside this, as a `with` block or a decorator. The user's own settings come back after.

    Mathtext is off, so give a logarithmic axis a plain formatter such as `ticker.EngFormatter`.
    """
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def write_page(
    path: Path,
    template: str,
    figures: Mapping[str, Figure],
    figure_folder: Path | None = None,
    **context: Any,
) -> None:
    """Fill a template that extends `base.html`; it shows a figure with `figure(name, caption)`.

    With `figure_folder`, each figure is also saved there as NAME.png and NAME.pdf.
    """
    images = {}
    for name, figure in figures.items():
        png = _picture(figure, "png")
        images[name] = "data:image/png;base64," + base64.b64encode(png).decode()
        if figure_folder is not None:
            figure_folder.mkdir(parents=True, exist_ok=True)
            _write(figure_folder / f"{name}.png", png)
            _write(figure_folder / f"{name}.pdf", _picture(figure, "pdf"))
    page = _TEMPLATES.get_template(template).render(images=images, version=version("bowstring"), **context)
    _write(path, page.encode())


@figure_style()
def _picture(figure: Figure, kind: str) -> bytes:
    content = io.BytesIO()
    # With no date in it, the same figure is the same file.
    figure.savefig(content, format=kind, metadata={"CreationDate": None} if kind == "pdf" else None)
    return content.getvalue()


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)
