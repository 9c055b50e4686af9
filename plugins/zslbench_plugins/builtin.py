"""The entry point that registers the built-in plugins."""

from collections.abc import Callable

from zslbench import Logger, Method, Prior, Study, hookimpl
from zslbench_plugins.loggers.tensorboard import TensorBoard
from zslbench_plugins.methods.anchormix import AnchorMix
from zslbench_plugins.methods.bivaegan import BiVaeGan
from zslbench_plugins.methods.dap import Dap
from zslbench_plugins.methods.eszsl import Eszsl
from zslbench_plugins.methods.fclswgan import FClsWgan
from zslbench_plugins.methods.free import Free
from zslbench_plugins.methods.fvaegan import FVaeGan
from zslbench_plugins.methods.gda import Gda
from zslbench_plugins.methods.ivaegan import IVaeGan
from zslbench_plugins.methods.mahalanobis import Mahalanobis
from zslbench_plugins.methods.moon import Moon
from zslbench_plugins.methods.nearest import Nearest
from zslbench_plugins.methods.otter import Otter
from zslbench_plugins.methods.stata import StatA
from zslbench_plugins.methods.tfvaegan import TfVaeGan
from zslbench_plugins.methods.tip import Tip
from zslbench_plugins.methods.transclip import TransClip
from zslbench_plugins.methods.zlap import Zlap
from zslbench_plugins.priors.anchor import AnchorPrior
from zslbench_plugins.priors.bbse import BlackBoxShift
from zslbench_plugins.priors.cpe import ClusterPrior
from zslbench_plugins.priors.em import ExpectationMaximisation
from zslbench_plugins.priors.gt import GroundTruth
from zslbench_plugins.priors.shares import Shares
from zslbench_plugins.priors.uniform import Uniform
from zslbench_plugins.studies import ivaegan, mahalanobis, own


@hookimpl
def register_methods(register: Callable[[type[Method]], None]) -> None:
    for method in (FClsWgan, FVaeGan, TfVaeGan, Free, BiVaeGan, IVaeGan):
        register(method)
    register(Mahalanobis)
    register(Eszsl)
    register(Dap)
    register(AnchorMix)
    for by_names in (Nearest, Otter, Zlap, TransClip, StatA, Moon, Tip, Gda):
        register(by_names)


@hookimpl
def register_priors(register: Callable[[type[Prior]], None]) -> None:
    register(Uniform)
    register(ClusterPrior)
    register(BlackBoxShift)
    register(ExpectationMaximisation)
    register(AnchorPrior)
    register(GroundTruth)
    register(Shares)


@hookimpl
def register_studies(register: Callable[[type[Study]], None]) -> None:
    for study in [*vars(ivaegan).values(), *vars(mahalanobis).values(), *vars(own).values()]:
        if isinstance(study, type) and Study in study.__bases__:
            register(study)


@hookimpl
def register_loggers(register: Callable[[type[Logger]], None]) -> None:
    register(TensorBoard)
