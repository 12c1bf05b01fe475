"""One look for every figure, and files whose bytes depend only on what is drawn."""

import textwrap
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from string import ascii_uppercase
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure, SubFigure
from matplotlib.image import AxesImage
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.transforms import Bbox
from PIL import Image

from ..util.files import PathLike, atomic

WIDTH = 7.5  # inches: a journal's full page
SIMULATED = "Simulated cells"
INK, FAINT, ALERT = "#222222", "#6b6b6b", "#b2182b"
RC = {
    "text.parse_math": False,  # users' names are text, even with dollar signs in them
    "pdf.fonttype": 42,  # text that a drawing program can edit
    "font.size": 7,
    "axes.titlesize": 7,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0.7,
    "legend.frameon": False,
    "legend.fontsize": 6.5,
    **{
        f"{axis}tick.{name}": value
        for axis in "xy"
        for name, value in {"labelsize": 6.5, "major.size": 2.5, "major.width": 0.6}.items()
    },
}
SCORE_LABELS = {
    "ssim": "SSIM",
    "psnr": "PSNR (dB)",
    "pixel_r": "Pixel correlation",
    "scaled_score": "Scaled score\n(0 mean frame, 1 exact)",
    "identification": "Share of frames\nidentified",
    "gain_db": "Gain over\nno spikes (dB)",
    "encoding_r": "Responses\npredicted (r)",
    "encoding_identification": "Identified by\nthe encoder",
}
SPLIT_NAMES = {
    "frames": "Recognising a known movie",
    "repeats": "Recognising new trials",
    "clips": "Unseen footage",
    "clips+repeats": "Unseen footage, new trials",
    "stimuli": "An unseen stimulus",
    "encoder": "The encoder, on unseen stimuli",
    "pictures": "Unseen pictures",
    "pictures+repeats": "Unseen pictures, new trials",
}
REFERENCES: dict[str, dict[str, Any]] = {
    "no_spikes": {"label": "Best without spikes", "linestyle": "-"},
    "mean_frame": {"label": "Mean training frame", "linestyle": (0, (4, 2))},
}


class Symbol(NamedTuple):
    colour: str
    marker: str


# Mostly Okabe and Ito's and Paul Tol's colours: blue and green for cortex, orange for the nuclei,
# purple for hippocampus. Thirteen cannot be told apart by colour alone, so each has a shape.
AREA_SYMBOLS = {
    "VISp": Symbol("#0072B2", "o"),
    "VISl": Symbol("#56B4E9", "s"),
    "VISrl": Symbol("#009E73", "^"),
    "VISal": Symbol("#332288", "v"),
    "VISpm": Symbol("#6FBFB0", "D"),
    "VISam": Symbol("#225522", "P"),
    "LGd": Symbol("#D55E00", "X"),
    "LP": Symbol("#E69F00", "<"),
    "APN": Symbol("#8C510A", ">"),
    "CA1": Symbol("#AA4499", "p"),
    "CA3": Symbol("#E593B8", "h"),
    "DG": Symbol("#661133", "*"),
    "SUB": Symbol("#A28BD4", "d"),
}
GROUP_SYMBOLS = {
    "Visual cortex": Symbol("#004488", "s"),
    "Cortex without VISp": Symbol("#6699CC", "D"),
    "Nucleus": Symbol("#B35806", "^"),
    "Hippocampus": Symbol("#762A83", "v"),
    "All areas": Symbol(INK, "o"),
    "Behaviour": Symbol("#999933", "s"),
}
OTHER_COLOURS = (
    *("#EE6677", "#4477AA", "#CCBB44", "#228833", "#00B5D8"),
    *("#990000", "#777777", "#EE3377", "#666600", "#7744DD"),
)


def symbols(names: Iterable[str]) -> dict[str, Symbol]:
    """A symbol for each name. A user's own name keeps its symbol unless an earlier name has it."""
    names, fixed = list(dict.fromkeys(names)), AREA_SYMBOLS | GROUP_SYMBOLS
    chosen = {name: fixed[name] for name in names if name in fixed}
    markers = [symbol.marker for symbol in AREA_SYMBOLS.values()]
    for name in (name for name in names if name not in fixed):
        order = np.random.default_rng(zlib.crc32(name.encode())).permutation
        used = [part for symbol in chosen.values() for part in symbol]
        free = [Symbol(str(c), str(m)) for m in order(markers) for c in order(OTHER_COLOURS)]
        chosen[name] = min(
            free, key=lambda symbol: (symbol in chosen.values(), sum(map(used.count, symbol)))
        )
    return chosen


def split_name(split: str) -> str:
    return SPLIT_NAMES[split] if "pictures" in split else f"{SPLIT_NAMES[split]} ({split})"


def on_pictures(split: str, still_images: bool) -> str:
    """The split as figures know it: still images are not held out in clips."""
    return split.replace("clips", "pictures") if still_images else split


def shortened(name: str, length: int = 44) -> str:
    """Cut in the middle, since long names tend to differ at their ends."""
    half = length // 2
    return name if len(name) <= length else f"{name[: half - 1]}…{name[-half:]}"


def p_text(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def signed(value: float, digits: int) -> str:
    """With a true minus sign, and none on a value that rounds to zero."""
    return f"{round(value, digits) + 0.0:.{digits}f}".replace("-", "−")


class Page:
    """A figure made of bands, whose parts are lettered in the order that they are headed."""

    def __init__(self) -> None:
        self.figure = Figure(dpi=180, layout=ConstrainedLayoutEngine(hspace=0.01, wspace=0.02))
        self._letters = cycle(ascii_uppercase)

    def bands(self, heights: Sequence[float], width: float = WIDTH) -> list[SubFigure]:
        """Parts one above another. Sizes are in inches."""
        self.figure.set_size_inches(width, round(sum(heights) + 0.3, 1))
        parts = self.figure.subfigures(len(heights), squeeze=False, height_ratios=heights)
        return _clear(parts[:, 0])

    def head(self, part: SubFigure, text: str) -> None:
        text = f"{next(self._letters)}   {text}"
        inches = part.bbox.width / self.figure.dpi
        part.suptitle(text, x=0.06 / inches, ha="left", fontsize=7.5, fontweight="bold")


def side_by_side(band: SubFigure, widths: Sequence[float]) -> list[SubFigure]:
    return _clear(band.subfigures(1, len(widths), squeeze=False, width_ratios=widths)[0])


def _clear(parts: np.ndarray) -> list[SubFigure]:
    for part in parts:
        part.set_facecolor("none")
    return list(parts)


def width_for(n_splits: int) -> float:
    return WIDTH / 2 * max(2, n_splits)


@contextmanager
def saved_page(title: str, simulated: bool, *paths: PathLike) -> Iterator[Page]:
    """Draw in the shared style, then write each of `paths` in the format of its suffix."""
    with matplotlib.style.context(["default", RC]):
        page = Page()
        figure = page.figure
        yield page
        figure.suptitle(shortened(title, 90), x=0.008, ha="left", fontsize=9)
        if simulated:
            top = 1 - 0.05 / figure.get_figheight()
            figure.text(0.992, top, SIMULATED, ha="right", va="top", color=ALERT, size=8)
        _fix_layout(figure)
        for path in paths:
            with atomic(path) as partial:
                if partial.suffix.lower() == ".png":
                    _with_palette(figure).save(partial, dpi=(figure.dpi, figure.dpi))
                else:
                    is_pdf = partial.suffix.lower() == ".pdf"
                    undated = {"CreationDate": None} if is_pdf else None
                    figure.savefig(partial, dpi=300, metadata=undated)


def plot_to(plot: Callable[[Page], None], title: str, simulated: bool, *paths: PathLike) -> None:
    """`saved_page` as one call, which a worker can be given."""
    with saved_page(title, simulated, *paths) as page:
        plot(page)


def _with_palette(figure: Figure) -> Image.Image:
    """The figure in 128 greys and 128 other colours, which halves the files that git keeps."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[..., :3]
    index, palette = pixels[..., 0] // 2, np.linspace(0, 255, 128).round().repeat(3).tolist()
    coloured = (pixels[..., 0] != pixels[..., 1]) | (pixels[..., 0] != pixels[..., 2])
    if coloured.any():
        colours = Image.fromarray(pixels[coloured][None]).quantize(128, Image.Quantize.FASTOCTREE)
        index[coloured] = 128 + np.asarray(colours)[0]
        palette += (colours.getpalette() or [])[: 3 * 128]
    picture = Image.fromarray(index)
    picture.putpalette(bytes(map(int, palette)))
    return picture


def _fix_layout(figure: Figure) -> None:
    """Lay out once for all formats, and round away the solver's last digits, which vary."""
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    figure.set_layout_engine(None)
    for part in figure.findobj(lambda artist: isinstance(artist, Figure | SubFigure)):
        assert isinstance(part, Figure | SubFigure)
        if isinstance(part, SubFigure):
            part.bbox_relative.set_points(_round(part.bbox_relative.get_points()))
        for text in part.texts:
            text.set_position(tuple(_round(np.array(text.get_position()))))
    for axes in figure.axes:
        axes.set_position(Bbox(_round(axes.get_position(original=True).get_points())))


def _round(values: np.ndarray) -> np.ndarray:
    return np.round(values + 1e-9, 5)  # exact halves are common, and must all go one way


def montage(
    axes: Axes,
    tiles: Sequence[Sequence[np.ndarray]],
    above: Sequence[str],
    beside: Sequence[str] = (),
    letters: int = 12,
    outlines: Mapping[str, np.ndarray] = {},
    **shading: Any,
) -> AxesImage:
    """Rows of equal pictures, grey from 0 to 255 by default. Labels wrap after `letters`.

    outlines: masks to draw on every picture, by colour.
    """
    height, width = tiles[0][0].shape
    gap = max(1, max(height, width) // 24)
    down, across = height + gap, width + gap
    picture = np.full((len(tiles) * down - gap, len(above) * across - gap), np.nan, np.float32)
    for row, line in enumerate(tiles):
        for column, tile in enumerate(line):
            picture[row * down :, column * across :][:height, :width] = tile
    shading = {"cmap": "gray", "vmin": 0, "vmax": 255, **shading}
    image = axes.imshow(picture, **shading)
    for colour, mask in outlines.items():
        tiled = np.tile(np.pad(mask, ((0, gap), (0, gap))), (len(tiles), len(above)))
        x, y = np.arange(-1, tiled.shape[1]), np.arange(-1, tiled.shape[0])
        axes.contour(x, y, np.pad(tiled, (1, 0)), [0.5], colors=colour, linewidths=0.7)
    axes.set(xlim=image.get_extent()[:2], ylim=image.get_extent()[2:])
    axes.set_xticks(
        np.arange(len(above)) * across + width / 2, [wrapped(t, letters) for t in above]
    )
    axes.set_yticks(np.arange(len(beside)) * down + height / 2, [wrapped(t, 16) for t in beside])
    axes.tick_params(length=0, pad=2, labelbottom=False, labeltop=True, labelsize=6)
    axes.spines[:].set_visible(False)
    return image


def wrapped(label: str, letters: int) -> str:
    lines = shortened(label, 3 * letters).split("\n")
    return "\n".join(textwrap.fill(line, letters) for line in lines)
