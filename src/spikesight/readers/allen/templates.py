"""The pictures that were shown, all in the movies' pixel grid."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from ...util.errors import InputError
from ..formats.arrays import read_npy
from .nwb import SCENES

# From AllenSDK's `stimulus_info`: a movie is stretched over the middle of the monitor, and a
# scene lies in the middle of that, pixel for pixel, on grey. All are (height, width).
MOVIE_TEMPLATE = (304, 608)
MOVIE_ON_SCREEN = (1080, 1920)
SCENE_ON_SCREEN = (918, 1174)
GREY = 127


def read_template(path: Path) -> np.ndarray:
    """One scene, or a movie's frames, memory-mapped. Movies are `.npy` files despite their name."""
    try:
        if path.suffix != ".tiff":
            return read_npy(path)
        with Image.open(path) as scene:
            return np.asarray(scene.convert("L"))
    except (OSError, ValueError):
        raise InputError(
            f"{path} is truncated or is not one of Allen's templates. "
            "Move it out of the way and download it again."
        ) from None


def read_frames(files: Mapping[str, Sequence[Path]]) -> dict[str, np.ndarray]:
    """The frames of each stimulus whose template `files` are on disk."""
    found = {}
    for stimulus, paths in files.items():
        missing = [path for path in paths if not path.exists()]
        if not missing:
            found[stimulus] = [read_template(path) for path in paths]
        elif len(missing) < len(paths):
            raise InputError(
                f"{paths[0].parent} lacks {len(missing)} of the {len(paths)} scenes, such as "
                f"{missing[0].name}. Set the Allen option `download: true` to fetch them."
            )
    scenes = found.pop(SCENES, None)
    movies = {stimulus: templates[0] for stimulus, templates in found.items()}
    return movies if scenes is None else movies | {SCENES: in_movie_grid(scenes, movies)}


def in_movie_grid(scenes: Sequence[np.ndarray], movies: Mapping[str, np.ndarray]) -> np.ndarray:
    """Scenes as frames of `movies`, so that a pixel is the same place on the screen in both.

    Without a movie the grid is Allen's, or smaller in proportion if the scenes are.
    """
    scale = np.divide(scenes[0].shape, SCENE_ON_SCREEN)
    shapes = [movie.shape[-2:] for movie in movies.values()]
    height, width = shapes[0] if shapes else np.rint(scale * MOVIE_TEMPLATE).astype(int)
    surround = np.subtract(MOVIE_ON_SCREEN, SCENE_ON_SCREEN) / 2
    above, beside = np.rint(scale * surround).astype(int)
    frames = np.empty((len(scenes), height, width), np.uint8)
    for index, scene in enumerate(scenes):
        screen = np.pad(scene, [(above, above), (beside, beside)], constant_values=GREY)
        image = Image.fromarray(screen).resize((width, height), Image.Resampling.LANCZOS)
        frames[index] = np.asarray(image)
    return frames
