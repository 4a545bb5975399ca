"""The densities that a space can carry.

`coefficients` takes the parameters of many densities of one family, each stacked along a first
axis, and gives the rows that `emissions` reads. The lower bounds on widths keep those finite.
"""

import math
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, PositiveFloat, model_validator

from stream_hmm.errors import InputError
from stream_hmm.hmm import emissions
from stream_hmm.hmm.types import Document, Floats, Matrix, Vector, check_distribution, log

LEAST_P_ZERO = 1e-9
LOG_LARGEST = 709.0
LOG_TWO_PI = math.log(2 * math.pi)

PZero = Annotated[float, Field(gt=0, lt=1)]

_erfc = np.vectorize(math.erfc, otypes=[float])
_log_gamma = np.vectorize(math.lgamma, otypes=[float])


def _normal_cdf(z: Any) -> Floats:
    return np.asarray(0.5 * _erfc(-z / math.sqrt(2)))


class _Scalar(Document):
    @property
    def dimension(self) -> int:
        return 1


class Exponential(_Scalar):
    """Durations with a constant hazard."""

    kind: ClassVar[int] = emissions.EXPONENTIAL
    family: Literal["exponential"] = "exponential"
    rate: PositiveFloat = 1.0

    @property
    def mean(self) -> float:
        return 1 / self.rate

    @property
    def n_parameters(self) -> int:
        return 1

    def cdf(self, x: ArrayLike) -> Floats:
        return np.asarray(-np.expm1(-self.rate * np.maximum(x, 0)))

    def sample(self, rng: np.random.Generator, size: int) -> Floats:
        return rng.exponential(self.mean, size)

    @staticmethod
    def coefficients(rate: Floats) -> list[Floats]:
        return [np.log(rate), 0 * rate, 0 * rate, rate]


class Gaussian(_Scalar):
    """Any real number."""

    kind: ClassVar[int] = emissions.GAUSSIAN
    family: Literal["gaussian"] = "gaussian"
    mean: float = 0.0
    variance: Annotated[float, Field(gt=1e-102)] = 1.0

    @property
    def n_parameters(self) -> int:
        return 2

    def cdf(self, x: ArrayLike) -> Floats:
        return _normal_cdf(np.subtract(x, self.mean) / math.sqrt(self.variance))

    def sample(self, rng: np.random.Generator, size: int) -> Floats:
        return rng.normal(self.mean, math.sqrt(self.variance), size)

    @staticmethod
    def coefficients(mean: Floats, variance: Floats) -> list[Floats]:
        return [-0.5 * (LOG_TWO_PI + np.log(variance)), mean, 0.5 / variance]


class _Positive(_Scalar):
    """A density on x > 0, with the probability `p_zero` for exactly 0, as coarse clocks give."""

    p_zero: PZero = LEAST_P_ZERO

    @property
    def n_parameters(self) -> int:
        return 2 + (self.p_zero > LEAST_P_ZERO)

    def _cdf_with_zero(self, x: ArrayLike, positive_cdf: Floats) -> Floats:
        return np.where(np.less(x, 0), 0.0, self.p_zero + (1 - self.p_zero) * positive_cdf)

    def _sample_with_zero(self, rng: np.random.Generator, positive: Floats) -> Floats:
        return np.where(rng.random(len(positive)) < self.p_zero, 0.0, positive)


class LogNormal(_Positive):
    """Durations whose logarithm has mean `mu` and standard deviation `sigma`."""

    kind: ClassVar[int] = emissions.LOG_NORMAL
    family: Literal["lognormal"] = "lognormal"
    mu: float = 0.0
    sigma: Annotated[float, Field(gt=1e-51)] = 1.0

    @property
    def mean(self) -> float:
        return (1 - self.p_zero) * math.exp(min(self.mu + self.sigma**2 / 2, LOG_LARGEST))

    def cdf(self, x: ArrayLike) -> Floats:
        return self._cdf_with_zero(x, _normal_cdf((log(np.maximum(x, 0)) - self.mu) / self.sigma))

    def sample(self, rng: np.random.Generator, size: int) -> Floats:
        return self._sample_with_zero(rng, rng.lognormal(self.mu, self.sigma, size))

    @staticmethod
    def coefficients(mu: Floats, sigma: Floats, p_zero: Floats) -> list[Floats]:
        constant, *parabola = Gaussian.coefficients(mu, sigma**2)
        return [constant + np.log1p(-p_zero), *parabola, 0 * mu, -np.ones_like(mu), np.log(p_zero)]


class Gamma(_Positive):
    """Durations with a hazard that rises (`shape` over 1) or falls."""

    kind: ClassVar[int] = emissions.GAMMA
    family: Literal["gamma"] = "gamma"
    shape: PositiveFloat = 1.0
    rate: PositiveFloat = 1.0

    @property
    def mean(self) -> float:
        return (1 - self.p_zero) * self.shape / self.rate

    def cdf(self, x: ArrayLike) -> Floats:
        from scipy.special import gammainc

        return self._cdf_with_zero(x, gammainc(self.shape, self.rate * np.maximum(x, 0)))

    def sample(self, rng: np.random.Generator, size: int) -> Floats:
        return self._sample_with_zero(rng, rng.gamma(self.shape, 1 / self.rate, size))

    @staticmethod
    def coefficients(shape: Floats, rate: Floats, p_zero: Floats) -> list[Floats]:
        constant = shape * np.log(rate) - _log_gamma(shape) + np.log1p(-p_zero)
        return [constant, 0 * rate, 0 * rate, rate, shape - 1, np.log(p_zero)]


class MultivariateGaussian(Document):
    """Vectors, with a full covariance matrix."""

    kind: ClassVar[int] = emissions.MULTIVARIATE
    family: Literal["multivariate_gaussian"] = "multivariate_gaussian"
    mean: Annotated[Vector, Field(min_length=2)]
    covariance: Matrix

    @classmethod
    def standard(cls, dimension: int) -> Self:
        return cls(mean=np.zeros(dimension), covariance=np.eye(dimension))

    @model_validator(mode="after")
    def _check(self) -> Self:
        size = self.dimension
        if [len(row) for row in self.covariance] != [size] * size:
            raise ValueError(f"covariance must be {size} by {size}, to match the mean")
        matrix = np.array(self.covariance)
        if not np.allclose(matrix, matrix.T, atol=1e-12 * np.abs(matrix).max()):
            raise ValueError("covariance must be symmetric")
        try:
            np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            raise ValueError("covariance must be positive definite") from None
        return self

    @property
    def dimension(self) -> int:
        return len(self.mean)

    @property
    def n_parameters(self) -> int:
        return self.dimension * (self.dimension + 3) // 2

    def cdf(self, x: ArrayLike) -> Floats:
        raise InputError("only a density of one dimension has a cdf")

    def sample(self, rng: np.random.Generator, size: int) -> Floats:
        return rng.multivariate_normal(self.mean, self.covariance, size, method="cholesky")

    @staticmethod
    def coefficients(mean: Floats, covariance: Floats) -> list[Floats]:
        count, size = mean.shape
        factor = np.linalg.cholesky(covariance)
        constant = -0.5 * size * LOG_TWO_PI - np.log(factor.diagonal(axis1=1, axis2=2)).sum(axis=1)
        whitening = np.linalg.inv(factor).reshape(count, -1)
        return [constant, np.full(count, float(size)), *mean.T, *whitening.T]


class GaussianMixture(Document):
    """A weighted sum of Gaussians of one dimension or of several."""

    family: Literal["gaussian_mixture"] = "gaussian_mixture"
    weights: Vector
    components: Annotated[tuple[Gaussian | MultivariateGaussian, ...], Field(min_length=1)]

    @classmethod
    def standard(cls, components: int, dimension: int = 1) -> Self:
        one = Gaussian() if dimension == 1 else MultivariateGaussian.standard(dimension)
        return cls(weights=[1 / components] * components, components=[one] * components)

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_distribution(self.weights, len(self.components), "the row of mixture weights")
        if len({component.dimension for component in self.components}) > 1:
            raise ValueError("the components of a mixture must have one dimension")
        return self

    @property
    def dimension(self) -> int:
        return self.components[0].dimension

    @property
    def mean(self) -> Any:
        return np.dot(self.weights, [component.mean for component in self.components]).tolist()

    @property
    def n_parameters(self) -> int:
        return (
            sum(weight > 0 for weight in self.weights) * (self.components[0].n_parameters + 1) - 1
        )

    def cdf(self, x: ArrayLike) -> Floats:
        return np.tensordot(self.weights, [part.cdf(x) for part in self.components], axes=1)

    def sample(self, rng: np.random.Generator, size: int) -> Floats:
        chosen = rng.choice(len(self.weights), size, p=np.divide(self.weights, sum(self.weights)))
        draws = np.array([component.sample(rng, size) for component in self.components])
        return np.asarray(draws[chosen, np.arange(size)])


Component = Exponential | Gaussian | LogNormal | Gamma | MultivariateGaussian
Density = Annotated[Component | GaussianMixture, Field(discriminator="family")]
