"""The receptive fields of the best predicted cells, and where all of them lie."""

from matplotlib.axes import Axes

from ...evaluation.encoding import ReceptiveFields
from ...evaluation.result import Result
from ...util.files import PathLike
from ..style import montage, saved_page, shortened, side_by_side

ACROSS, DOWN = 6, 3


def save_receptive_fields(result: Result, fields: ReceptiveFields, path: PathLike) -> None:
    assert result.movie is not None
    with saved_page("Receptive fields", result.scores["simulated"], path) as page:
        left, right = side_by_side(page.bands([3.2])[0], [3, 2])
        page.head(left, "The best predicted cells: id and held-out r")
        for row, axes in enumerate(left.subplots(DOWN)):
            plot_maps(axes, fields, slice(row * ACROSS, (row + 1) * ACROSS))
        page.head(right, "Centres of all cells")
        axes, (height, width) = right.subplots(), result.movie.shape[1:]
        points = axes.scatter("x", "y", 8, "r", data=fields.table, vmin=0, cmap="viridis")
        axes.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5), aspect=1)
        axes.set(xlabel="x (pixels)", ylabel="y (pixels)")
        right.colorbar(points, label="Held-out r", location="bottom", shrink=0.6)


def plot_maps(axes: Axes, fields: ReceptiveFields, ranks: slice) -> None:
    """The maps of the cells at these `ranks`, the best predicted being first."""
    rows = fields.table["r"].to_numpy().argsort()[::-1][ranks].tolist()
    if not rows:
        axes.set_axis_off()
        return
    labels = [f"{shortened(unit, 10)}\n{r:.2f}" for unit, r in fields.table["r"].iloc[rows].items()]
    montage(axes, [list(fields.maps[rows])], labels, cmap="RdBu_r", vmin=-1, vmax=1)
