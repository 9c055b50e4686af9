# `X as X` tells type checkers that a name is public.
from .api.hooks import hookimpl as hookimpl
from .api.logger import LoggedRun as LoggedRun
from .api.logger import Logger as Logger
from .api.method import Losses as Losses
from .api.method import Method as Method
from .api.prior import ClassName as ClassName
from .api.prior import Prior as Prior
from .api.prior import View as View
from .api.settings import Settings as Settings
from .api.settings import TrainingSettings as TrainingSettings
from .api.settings import columns as columns
from .api.settings import setting as setting
from .api.study import Arm as Arm
from .api.study import Claim as Claim
from .api.study import Study as Study
from .api.study import Times as Times
from .api.task import Task as Task
from .data.arrays import from_arrays as from_arrays
from .data.formats.class_files import read_class_values as read_class_values
from .data.labels import match_labels as match_labels
from .data.load import load_dataset as load_dataset
from .errors import InputError as InputError
from .errors import RunError as RunError
from .experiments.library import results as results
from .experiments.scoring import score as score
from .labelling.library import fit as fit
from .labelling.library import run as run
from .labelling.model import load_model as load_model
from .support.state import Stateful as Stateful

IMPORTED_AT: float
