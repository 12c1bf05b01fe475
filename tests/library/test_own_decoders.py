"""A user's own decoders and predictions, through the same splits, references and intervals."""

from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import spikesight
from spikesight import InputError
from spikesight.cli import main
from spikesight.decoders.registry import DECODERS


@dataclass(frozen=True)
class NeighbourSettings:
    neighbours: int = 1


@dataclass(frozen=True, eq=False)
class Neighbours(spikesight.Decoder):
    responses: np.ndarray
    frames: np.ndarray
    count: np.ndarray

    @classmethod
    def fit(cls, data, settings, run):
        return cls(data.responses[:, 0], data.frames, np.array(settings.neighbours))

    def predict(self, responses):
        distance = ((responses[:, :1] - self.responses) ** 2).sum(axis=2)
        return self.frames[distance.argsort(axis=1)[:, : self.count]].mean(axis=1) / 255


@pytest.fixture
def registered():
    spikesight.register_decoder("neighbours", Neighbours, NeighbourSettings)
    yield
    DECODERS.pop("neighbours", None)


def test_a_registered_decoder_works_everywhere_with_its_own_setting(small, registered, tmp_path):
    small.save(tmp_path / "r.npz")
    options = f"--split frames --decoder neighbours --neighbours 240 --out {tmp_path}/fit"
    main(["fit", str(tmp_path / "r.npz"), *options.split()])
    scores = spikesight.decode(tmp_path / "fit", small).scores
    assert scores["decoder_settings"] == {"neighbours": 240}
    assert scores["scaled_score"] == pytest.approx(0, abs=1e-5)  # every frame is the mean frame

    fits = [{"decoder": "neighbours", "neighbours": [3, 240]}]
    table = spikesight.run_study(small, fits, split="frames").set_index("neighbours")
    assert table["scaled_score"][3] > 0.5 > table["scaled_score"][240]
    with pytest.raises(InputError, match="`neighbours` is a setting of the neighbours decoder"):
        spikesight.fit(small, decoder="ridge", neighbours=3)
    del DECODERS["neighbours"]
    with pytest.raises(InputError, match=r"checkpoint\.npz.*register_decoder"):
        spikesight.decode(tmp_path / "fit", small)


def test_scikit_learn_scores_the_same_as_a_decoder_and_by_hand(small, tmp_path):
    estimator, counts = Ridge(alpha=30), small.mean_counts()
    result = spikesight.fit(small, decoder=estimator, folds=3, window="0:0", out=tmp_path)
    assert not hasattr(estimator, "coef_")
    assert (tmp_path / "scores.json").exists() and not (tmp_path / "checkpoint.npz").exists()

    pixels = small.movie.reshape(small.n_frames, -1) / 255
    images = np.zeros_like(pixels)
    for train, test in spikesight.folds(small, folds=3):
        images[test] = Ridge(alpha=30).fit(counts[train], pixels[train]).predict(counts[test])
    by_hand = spikesight.score(small, np.arange(270)[::-1], images[::-1], folds=3, window="0:0")
    np.testing.assert_allclose(by_hand.image, result.image, atol=1e-4)
    assert by_hand.scores["gain_db"] == pytest.approx(result.scores["gain_db"], abs=1e-3)
    assert by_hand.scores["p_value"] == result.scores["p_value"]
    assert spikesight.decode(result, small).scores["difference"]["psnr"] == 0


def test_estimators_of_one_class_are_told_apart_in_a_study(small):
    fits = [{"decoder": [Ridge(alpha=1), Ridge(alpha=1e9)]}]
    table = spikesight.run_study(small, fits, split="frames")
    assert table["scaled_score"][0] > 0.5 > table["scaled_score"][1]


@pytest.mark.parametrize(
    ("frames", "images", "message"),
    [
        (np.arange(100), np.zeros((100, 24, 24)), "lacks 170 of the split's test frames"),
        (np.arange(270), np.zeros((270, 12, 12)), r"\(270, 24, 24\)"),
        (np.arange(270), np.full((270, 24, 24), 128.0), "1 for white"),
        (np.zeros(270, int), np.zeros((270, 24, 24)), "each given once"),
    ],
)
def test_predictions_that_do_not_fit_are_refused(small, frames, images, message):
    with pytest.raises(InputError, match=message):
        spikesight.score(small, frames, images)


def test_the_version_is_the_packages(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"spikesight {spikesight.__version__}\n"
