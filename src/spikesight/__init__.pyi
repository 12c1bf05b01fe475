from . import plot as plot
from . import simulation as simulation
from .api import Recording as Recording
from .api import compare as compare
from .api import decode as decode
from .api import fit as fit
from .api import folds as folds
from .api import run_study as run_study
from .api import score as score
from .data.joining import join as join
from .data.training_set import TrainingSet as TrainingSet
from .decoders.base import Decoder as Decoder
from .decoders.registry import register_decoder as register_decoder
from .evaluation.compare import Comparison as Comparison
from .evaluation.result import Result as Result
from .readers.conditions import read_conditions as read_conditions
from .readers.read import read_recording as read_recording
from .util.errors import InputError as InputError

__version__: str
