"""Random models, and their inference by a sum over all paths, with SciPy's densities."""

from itertools import product

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from stream_hmm import hmm


def random_density(family, rng):
    centre, width = rng.normal(), rng.uniform(0.5, 2)
    match family:
        case "exponential":
            return hmm.Exponential(rate=width)
        case "gaussian":
            return hmm.Gaussian(mean=centre, variance=width)
        case "lognormal":
            return hmm.LogNormal(mu=centre, sigma=width, p_zero=0.1)
        case "gamma":
            return hmm.Gamma(shape=2 * width, rate=np.exp(centre), p_zero=0.1)
        case "multivariate":
            root = rng.normal(size=(2, 2))
            covariance = root @ root.T + np.eye(2)
            return hmm.MultivariateGaussian(mean=rng.normal(size=2), covariance=covariance)
    inner = family.removesuffix(" mixture")
    components = [random_density(inner, rng) for _ in range(2)]
    return hmm.GaussianMixture(weights=rng.dirichlet([3, 3]), components=components)


SCALAR_FAMILIES = ["exponential", "gaussian", "lognormal", "gamma", "gaussian mixture"]
FAMILIES = [*SCALAR_FAMILIES, "multivariate", "multivariate mixture"]


def random_channel(n, rng, families):
    """A symbol for each family; None is a symbol without a value."""
    symbols = [f"x{code}" for code in range(len(families))]
    densities = {
        symbol: [random_density(family, rng) for _ in range(n)]
        for symbol, family in zip(symbols, families, strict=True)
        if family
    }
    weights = rng.dirichlet(np.ones(len(symbols)), n)
    return hmm.Channel(symbols=symbols, weights=weights, densities=densities)


def random_model(n, seed=0, mask=1, **channels):
    rng = np.random.default_rng(seed)
    transition = rng.dirichlet(np.ones(n), n) * mask
    return hmm.HMM(
        states=[f"s{i}" for i in range(n)],
        start=rng.dirichlet(np.ones(n)),
        transition=transition / transition.sum(axis=1, keepdims=True),
        channels={name: random_channel(n, rng, families) for name, families in channels.items()},
    )


def continuous(densities, start=None, transition=None):
    """A model of plain numbers, with a state for each density."""
    n = len(densities)
    return hmm.HMM(
        states=[f"s{i}" for i in range(n)],
        start=np.full(n, 1 / n) if start is None else start,
        transition=0.8 * np.eye(n) + 0.2 / n if transition is None else transition,
        channels={"x": hmm.Channel.continuous(densities)},
    )


def log_pdf(density, value):
    x = np.ravel(value)[: density.dimension]
    match density:
        case hmm.GaussianMixture(weights=weights, components=components):
            return logsumexp([log_pdf(part, x) for part in components], b=weights)
        case hmm.MultivariateGaussian(mean=mean, covariance=covariance):
            return stats.multivariate_normal.logpdf(x, mean, covariance)
        case hmm.Gaussian(mean=mean, variance=variance):
            return stats.norm.logpdf(x[0], mean, np.sqrt(variance))
        case hmm.Exponential(rate=rate):
            return stats.expon.logpdf(x[0], scale=1 / rate)
        case _ if x[0] == 0:
            return np.log(density.p_zero)
        case hmm.LogNormal(mu=mu, sigma=sigma):
            return np.log1p(-density.p_zero) + stats.lognorm.logpdf(x[0], sigma, scale=np.exp(mu))
        case hmm.Gamma(shape=shape, rate=rate):
            return np.log1p(-density.p_zero) + stats.gamma.logpdf(x[0], shape, scale=1 / rate)


def log_emission(channel, state, codes, value):
    """Eq. 3.12 of the thesis, for an observation in one of the spaces `codes`."""
    parts = []
    for code in codes:
        densities = channel.densities.get(channel.symbols[code])
        known = densities and not np.isnan(np.ravel(value)[0])
        parts.append(log_pdf(densities[state], value) if known else 0.0)
    return logsumexp(parts, b=[channel.weights[state][code] for code in codes])


def all_paths(model, log_emissions):
    """Every path (paths, T), and its joint log-probability with the observations."""
    steps = len(log_emissions)
    paths = np.array(list(product(range(model.n_states), repeat=steps)))
    with np.errstate(divide="ignore"):
        start, transition = np.log(model.start), np.log(model.transition)
    moves = transition[paths[:, :-1], paths[:, 1:]].sum(axis=1)
    return paths, start[paths[:, 0]] + moves + log_emissions[np.arange(steps), paths].sum(axis=1)


def posterior(model, log_emissions):
    paths, scores = all_paths(model, log_emissions)
    shares = np.exp(scores - logsumexp(scores))
    return np.array([np.bincount(column, shares, model.n_states) for column in paths.T])
