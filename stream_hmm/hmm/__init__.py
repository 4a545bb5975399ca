"""Multi-space hidden Markov models: arrays in, arrays out. See docs/hmm.md."""

from stream_hmm.hmm.baum_welch import Restart
from stream_hmm.hmm.densities import (
    Density,
    Exponential,
    Gamma,
    Gaussian,
    GaussianMixture,
    LogNormal,
    MultivariateGaussian,
)
from stream_hmm.hmm.emissions import absorb_symbol, absorb_value, add_symbol, add_value
from stream_hmm.hmm.fitting import Fit, fit
from stream_hmm.hmm.inference import (
    expected_counts,
    forward,
    log_emissions,
    log_likelihood,
    smooth,
    viterbi,
)
from stream_hmm.hmm.model import HMM, Channel
from stream_hmm.hmm.observations import MISSING
from stream_hmm.hmm.online import OnlineFilter
from stream_hmm.hmm.prior import Prior
from stream_hmm.hmm.sampling import sample
from stream_hmm.hmm.steps import absorb, predict, predict_into, viterbi_into, viterbi_step
from stream_hmm.hmm.topology import Spaces, ergodic, left_to_right, semi_bakis, template

__all__ = [
    "HMM",
    "MISSING",
    "Channel",
    "Density",
    "Exponential",
    "Fit",
    "Gamma",
    "Gaussian",
    "GaussianMixture",
    "LogNormal",
    "MultivariateGaussian",
    "OnlineFilter",
    "Prior",
    "Restart",
    "Spaces",
    "absorb",
    "absorb_symbol",
    "absorb_value",
    "add_symbol",
    "add_value",
    "ergodic",
    "expected_counts",
    "fit",
    "forward",
    "left_to_right",
    "log_emissions",
    "log_likelihood",
    "predict",
    "predict_into",
    "sample",
    "semi_bakis",
    "smooth",
    "template",
    "viterbi",
    "viterbi_into",
    "viterbi_step",
]
