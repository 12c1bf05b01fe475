"""Originals beside reconstructions."""

from matplotlib.figure import Figure

from ..evaluation import example_frames
from ..files import PathLike, atomic
from ..results import Result


def draw_results(results: list[Result], path: PathLike) -> None:
    result = results[0]
    scored = result.frame if result.per_frame is None else result.per_frame.index.to_numpy()
    frames = example_frames(scored)
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    axes = figure.subplots(2, len(frames), squeeze=False)
    for column, frame in enumerate(frames):
        if result.movie is not None:
            axes[0, column].imshow(result.movie[frame], "gray", vmin=0, vmax=255)
        axes[1, column].imshow(
            result.image[result.frame.searchsorted(frame)], "gray", vmin=0, vmax=1
        )
    with atomic(path) as partial:
        figure.savefig(partial)
