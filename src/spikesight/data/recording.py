"""Spike counts aligned to a movie: what every reader produces and every fit starts from."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, DTypeLike

from ..util.errors import InputError
from ..util.files import PathLike, members, read_arrays, take_header, write_archive
from .framing import Framing
from .validity import Validity

FORMAT_VERSION = 2  # 1 is still written for one stimulus with one bin a frame
UNKNOWN_AREA = "unknown"
RATE_TOLERANCE = 0.02  # 29.97 and 30 Hz are one rate
INTERVAL_EDGES = np.logspace(-3, 1, 41)  # seconds


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """The responses of a population to repeats of one movie.

    counts: spikes during each frame, (repeats, frames, units).
    units: indexed by unit id, with an `area` column. A `session` column tells animals apart.
    movie: grey uint8 (frames, height, width).
    validity: which counts were recorded; None if all were.
    frame_rate: in Hz, where known.
    still_images: the frames are separate pictures, so neighbours are not alike.
    framing: the crop and size already applied to `movie`; None if it is as shown.
    behaviour: running speed, pupil size and the like, each (repeats, frames), NaN where missing.
    interval_counts: inter-spike intervals between `INTERVAL_EDGES`, (units, 40).
    example_spikes: columns `unit_id` and `time`, in seconds from the start of one repeat.
    provenance: the files read, the filters applied and what they dropped, as JSON values.
    bins: time bins for each still image. `counts` then has that many rows a picture, in a row,
        as have `validity` and `behaviour`, and `frame_rate` is the rate of the bins.
    name, others: the stimulus's name, and the same cells under further stimuli; see `join`.
    """

    from_allensdk: ClassVar[Callable[..., "Recording"]]  # see `api`

    counts: np.ndarray
    units: pd.DataFrame
    movie: np.ndarray | None = None
    validity: Validity | None = None
    frame_rate: float | None = None
    still_images: bool = False
    simulated: bool = False
    framing: Framing | None = None
    behaviour: dict[str, np.ndarray] = field(default_factory=dict)
    interval_counts: np.ndarray | None = None
    example_spikes: pd.DataFrame | None = None
    provenance: dict[str, Any] = field(default_factory=dict)
    bins: int = 1
    name: str = ""
    others: dict[str, "Recording"] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _check_counts(self.counts)
        if self.bins > 1 and (self.counts.shape[1] % self.bins or not self.still_images):
            raise InputError(
                f"`bins` is {self.bins}. It is for still images, whose counts have that many rows "
                f"for each picture. These have {self.counts.shape[1]} rows."
            )
        _check_units(self.units, self.counts.shape[2])
        if self.movie is not None:
            _check_movie(self.movie, self.n_frames)
        for name, trace in self.behaviour.items():
            if trace.shape != self.counts.shape[:2]:
                raise InputError(
                    f"`{name}` has shape {trace.shape}. Give one value for each repeat and "
                    f"frame: {self.counts.shape[:2]}."
                )

    def __repr__(self) -> str:
        shown = "; ".join(
            f"{part.n_repeats} repeats of {part.n_frames} frames{f' ({name})' if name else ''}"
            for name, part in self.stimuli.items()
        )
        return f"<Recording of {len(self.units)} {'simulated ' * self.simulated}units: {shown}>"

    @property
    def stimuli(self) -> dict[str, "Recording"]:
        """A recording for each stimulus, by name. This one's own members are the first's."""
        if not self.others:
            return {self.name: self}
        parts = {self.name: self, **self.others}
        return {name: replace(part, units=self.units, others={}) for name, part in parts.items()}

    def for_each_stimulus(self, change: Callable[["Recording"], "Recording"]) -> "Recording":
        return Recording.of_stimuli({name: change(part) for name, part in self.stimuli.items()})

    @staticmethod
    def of_stimuli(parts: dict[str, "Recording"]) -> "Recording":
        """From recordings that are known to have the same units. `join` makes sure of that."""
        (name, first), *others = parts.items()
        return replace(first, name=name, others={n: replace(part, name=n) for n, part in others})

    @property
    def n_repeats(self) -> int:
        return self.counts.shape[0]

    @property
    def n_frames(self) -> int:
        return self.counts.shape[1] // self.bins

    @property
    def latency(self) -> float | None:
        """Seconds by which counting was delayed; None if the spikes came counted, or it varies."""
        return self._noted("latency")

    @property
    def blank(self) -> list[float] | None:
        """Seconds before and after each pulse in which spikes were dropped, if any were."""
        return self._noted("blank")

    def _noted(self, name: str) -> Any:
        first, *rest = self.provenance.get("recordings", {"": self.provenance}).values()
        return first.get(name) if all(part.get(name) == first.get(name) for part in rest) else None

    @property
    def recorded(self) -> Validity:
        """`validity`, spelt out even where all counts were recorded."""
        everything = np.ones(self.counts.shape[:2], bool)
        return self.validity or Validity.shared(everything, len(self.units))

    def valid(self, repeat: int, units: ArrayLike | slice = slice(None)) -> np.ndarray:
        """Whether each count of one repeat was recorded, (frames, units). `units` are positions."""
        recorded = self.recorded
        return recorded.mask[repeat].take(recorded.group[units], axis=1)  # type: ignore[index]

    def mean_counts(
        self,
        repeats: ArrayLike | None = None,
        units: ArrayLike | None = None,
        dtype: DTypeLike = np.float64,
    ) -> np.ndarray:
        """The mean over valid repeats, (frames, units); NaN where there is none.

        `repeats` are counted from 0, and `units` are as in `select`. Both default to all.
        """
        chosen = self if units is None else self.select(units)
        rows = slice(None) if repeats is None else np.asarray(repeats)
        mask, group = chosen.recorded.mask, chosen.recorded.group
        return Validity(mask[rows], group).mean(chosen.counts[rows], dtype)

    def select(self, units: ArrayLike) -> "Recording":
        """Keep the units with these ids, in this order, or those under a boolean mask."""
        if self.others:
            return self.for_each_stimulus(lambda part: part.select(units))
        columns = self._columns(units)
        table = self.units.iloc[columns]
        validity, intervals, spikes = self.validity, self.interval_counts, self.example_spikes
        return replace(
            self,
            counts=self.counts.take(columns, axis=2),
            units=table,
            validity=validity and Validity(validity.mask, validity.group[columns]),
            interval_counts=None if intervals is None else intervals[columns],
            example_spikes=None if spikes is None else spikes[spikes["unit_id"].isin(table.index)],
        )

    def _columns(self, units: ArrayLike) -> np.ndarray:
        ids = self.units.index
        if isinstance(units, pd.Series) and units.dtype == bool and units.index.isin(ids).all():
            units = units.reindex(ids, fill_value=False)
        wanted = np.atleast_1d(units)
        if wanted.dtype == bool:
            if wanted.shape != ids.shape:
                raise InputError(
                    f"The mask has shape {wanted.shape}. Give one value for each of the "
                    f"{len(ids)} units, or give their ids."
                )
            columns = np.flatnonzero(wanted)
        else:
            columns = ids.astype(str).get_indexer(wanted.astype(str))
        if not len(columns):
            raise InputError("No unit is selected. Choose at least one.")
        if (columns < 0).any():
            raise InputError(
                f"There is no unit with id {wanted[columns < 0][0]}. Give ids from "
                "`recording.units.index`, or a boolean mask."
            )
        return columns

    def reframed(self, framing: Framing) -> "Recording":
        """The recording with its movie at the working size."""
        if self.others:
            return self.for_each_stimulus(lambda part: part.reframed(framing))
        if self.movie is None:
            lacks = f"The stimulus `{self.name}`" if self.name else "The recording"
            raise InputError(f"{lacks} has no movie. Name the file that the animal watched.")
        if self.framing is None:
            return replace(self, movie=framing.apply(self.movie), framing=framing)
        if framing not in (self.framing, Framing()):
            raise InputError(
                f"The movie was already reduced, with crop {self.framing.crop} and size "
                f"{self.framing.size}. Read the original movie with the crop and size you want."
            )
        return self

    def save(self, path: PathLike, compress: bool = True) -> None:
        """Write one `.npz` file that `read_recording` opens."""
        header, arrays = self._stored()
        header["units"] = _to_json(self.units.rename_axis("unit_id").reset_index())
        for number, other in enumerate(self.others.values()):
            own_header, own_arrays = other._stored()
            header.setdefault("others", []).append(own_header)
            arrays |= {f"others/{number}/{name}": array for name, array in own_arrays.items()}
        version = FORMAT_VERSION if self.others or self.bins > 1 else 1
        write_archive(path, "recording", version, header, arrays, compress)

    def _stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """All that belongs to one stimulus."""
        spikes = self.example_spikes
        header = {
            "name": self.name,
            "bins": self.bins,
            "example_spikes": None if spikes is None else _to_json(spikes),
            "frame_rate": self.frame_rate,
            "still_images": self.still_images,
            "simulated": self.simulated,
            "framing": self.framing and asdict(self.framing),
            "provenance": self.provenance,
        }
        arrays = {
            "counts": self.counts,
            "movie": self.movie,
            "interval_counts": self.interval_counts,
            **(
                {f"validity/{k}": v for k, v in vars(self.validity).items()}
                if self.validity
                else {}
            ),
            **{f"behaviour/{name}": trace for name, trace in self.behaviour.items()},
        }
        return header, {name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def load(cls, path: PathLike, arrays: dict[str, np.ndarray] | None = None) -> "Recording":
        """Open a file written by `save`. Pass its `arrays` if they have been read already."""
        arrays = read_arrays(path) if arrays is None else arrays
        header = take_header(path, arrays, "recording", FORMAT_VERSION)
        units = pd.DataFrame(header["units"]).set_index("unit_id")
        others = {
            own["name"]: cls._restored(units, own, members(arrays, f"others/{number}"))
            for number, own in enumerate(header.get("others", []))
        }
        return replace(cls._restored(units, header, arrays), others=others)

    @classmethod
    def _restored(
        cls, units: pd.DataFrame, header: dict[str, Any], arrays: dict[str, np.ndarray]
    ) -> "Recording":
        validity = members(arrays, "validity")
        return cls(
            counts=arrays["counts"],
            units=units,
            movie=arrays.get("movie"),
            validity=Validity(**validity) if validity else None,
            frame_rate=header["frame_rate"],
            still_images=header["still_images"],
            simulated=header["simulated"],
            framing=header["framing"] and Framing(**header["framing"]),
            behaviour=members(arrays, "behaviour"),
            interval_counts=arrays.get("interval_counts"),
            example_spikes=header["example_spikes"] and pd.DataFrame(header["example_spikes"]),
            provenance=header["provenance"],
            bins=header.get("bins", 1),
            name=header.get("name", ""),
        )


def same_rate(first: float | None, second: float | None) -> bool:
    """An unknown rate contradicts no other."""
    return not (first and second) or math.isclose(first, second, rel_tol=RATE_TOLERANCE)


def _to_json(table: pd.DataFrame) -> dict[str, list[Any]]:
    plain = table.astype(object).where(table.notna(), np.nan)
    return {
        str(name): [x if isinstance(x, int | float | str) else str(x) for x in column.tolist()]
        for name, column in plain.items()
    }


def _check_counts(counts: np.ndarray) -> None:
    if counts.ndim != 3 or counts.size == 0 or counts.dtype.kind not in "uif":
        raise InputError(
            f"Counts are {counts.dtype} with shape {counts.shape}. "
            "Give numbers with shape (repeats, frames, units)."
        )
    if counts.dtype.kind != "u" and not (counts.min() >= 0 and np.isfinite(counts.max())):
        bad = ~(np.isfinite(counts) & (counts >= 0))
        repeat, frame, unit = np.unravel_index(bad.argmax(), bad.shape)
        raise InputError(
            f"Counts cannot be negative, NaN or infinite, but {bad.sum()} are: the first is "
            f"{counts[repeat, frame, unit]} at repeat {repeat}, frame {frame}, unit {unit}. "
            "Give spike counts or deconvolved events, not dF/F or z-scores, and mark missing ones "
            "with a boolean `valid` array."
        )


def _check_units(units: pd.DataFrame, n_units: int) -> None:
    if len(units) != n_units or "area" not in units:
        raise InputError(
            f"The unit table has {len(units)} rows and columns {list(units)}. "
            f"Give it an `area` column and a row for each of the {n_units} units."
        )
    if not units.index.is_unique:
        repeated = units.index[units.index.duplicated()][0]
        raise InputError(f"Unit id {repeated} occurs twice. Give each unit an id of its own.")


def _check_movie(movie: np.ndarray, n_frames: int) -> None:
    if movie.ndim != 3 or movie.dtype != np.uint8:
        raise InputError(
            f"The movie is {movie.dtype} with shape {movie.shape}. Give grey uint8 frames "
            "(frames, height, width), or let `read_recording` convert it."
        )
    if len(movie) != n_frames:
        raise InputError(
            f"The spikes cover {n_frames} frames but the movie has {len(movie)}. Check that "
            "this is the movie shown, and that counts are (repeats, frames, units)."
        )
