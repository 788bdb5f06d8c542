"""Chooses the next token from a model's logits.

An exponential of every logit would take most of the time, and a sort more still. So tokens are drawn by cheap upper
bounds on their weights, and a draw is rejected as often as it takes to make the distribution exact.
"""

import math
from numbers import Integral, Real

import numpy as np
from numpy.typing import NDArray

from ._errors import fault

_Floats = NDArray[np.float32]

_BLOCK = 256
_FLOAT32 = np.finfo(np.float32)
_OCTAVE = 1 << 23  # What doubling adds to the bits of a float32.
_SLACK = 1.062  # A bound is at most this many times its weight: (1 + x) / 2**x peaks at 1.0615.


class Sampler:
    """Divides logits by `temperature`, keeps the `top_k` largest, then the fewest whose probability reaches `top_p`.

    Temperature 0 takes the largest. Logits that tie with the last of the `top_k` stay too. The same `seed` gives the
    same tokens for the same logits.
    """

    def __init__(
        self, temperature: float = 0.0, top_k: int | None = None, top_p: float = 1.0, seed: int | None = None
    ) -> None:
        if not (_is(temperature, Real) and 0 <= temperature < math.inf):
            raise fault("invalid-argument", f"`temperature` must be a finite number, 0 or more, not {temperature!r}")
        if not (top_k is None or (_is(top_k, Integral) and top_k >= 1)):
            raise fault("invalid-argument", f"`top_k` must be None or an integer, 1 or more, not {top_k!r}")
        if not (_is(top_p, Real) and 0 < top_p <= 1):
            raise fault("invalid-argument", f"`top_p` must be above 0 and at most 1, not {top_p!r}")
        if not (seed is None or (_is(seed, Integral) and seed >= 0)):
            raise fault("invalid-argument", f"`seed` must be None or an integer, 0 or more, not {seed!r}")
        self._temperature = float(temperature)
        self._top_k = top_k
        self._top_p = float(top_p)
        self._random = np.random.default_rng(seed)

    def __call__(self, logits: _Floats) -> int:
        if not (isinstance(logits, np.ndarray) and logits.dtype == np.float32 and logits.ndim == 1 and logits.size):
            raise fault("invalid-argument", "the logits must be a float32 NumPy vector that is not empty")
        best = int(logits.argmax())  # Or the first NaN.
        peak = logits[best]
        if not math.isfinite(peak):
            cause = "all of the logits are -inf" if peak < 0 else f"the logit of token {best} is {peak}"
            raise fault("invalid-argument", f"no token can be chosen: {cause}")
        if self._temperature == 0:
            return best
        if self._top_k is None or self._top_k >= logits.size:
            return self._choose(logits, best)
        kept = _largest(logits, self._top_k)
        return int(kept[self._choose(logits[kept], int(kept.searchsorted(best)))])

    def _choose(self, logits: _Floats, best: int) -> int:
        # Neither 0 nor infinite in float32, which would make NaN of -inf or of 0.
        scale = min(max(_OCTAVE / math.log(2) / self._temperature, float(_FLOAT32.tiny)), float(_FLOAT32.max))
        with np.errstate(over="ignore", under="ignore"):
            exponents = logits - logits[best]
            exponents *= np.float32(scale)
        # Read as a float32, an exponent with its bias is the chord between the powers of two on either side of it.
        bits = exponents.clip(-127 * _OCTAVE, 0, out=exponents).astype(np.int32)
        bits += 127 * _OCTAVE
        bounds = bits.view(np.float32)
        ends = _block_ends(bounds)
        drawn = self._draw(exponents, bounds, ends)
        if self._top_p == 1:
            return drawn

        # A token is in the nucleus if the weight ranked ahead of it is under `top_p` of the whole. One that is not is a
        # threshold: the nucleus is all ahead of it, so the next draw is among those.
        total = float(ends[-1])
        while drawn != best:
            ahead = np.concatenate((logits[:drawn] >= logits[drawn], logits[drawn:] > logits[drawn])).nonzero()[0]
            their_bounds = bounds.take(ahead)
            ends = _block_ends(their_bounds)
            mass, allowed = ends[-1] * (1 - self._top_p), (total - ends[-1]) * self._top_p
            if allowed / _SLACK < mass < allowed * _SLACK:  # Too close for the bounds to tell.
                weights = np.exp(exponents * np.float32(math.log(2) / _OCTAVE))
                mass, allowed = weights.take(ahead).sum(), weights.sum() * self._top_p
            if mass < allowed:
                break
            drawn = int(ahead[self._draw(exponents.take(ahead), their_bounds, ends)])
        return drawn

    def _draw(self, exponents: _Floats, bounds: _Floats, ends: NDArray[np.float64]) -> int:
        while True:
            start = self._pick(ends) * _BLOCK if ends.size > 1 else 0
            drawn = start + self._pick(np.add.accumulate(bounds[start : start + _BLOCK].astype(np.float64)))
            if self._random.random() * float(bounds[drawn]) < 2 ** (float(exponents[drawn]) / _OCTAVE):
                return drawn

    def _pick(self, ends: NDArray[np.float64]) -> int:
        # The point is above 0 and at most the last end, so it never falls on an entry of no weight.
        return int(ends.searchsorted((1 - self._random.random()) * ends[-1]))


def _is(value: object, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _block_ends(weights: _Floats) -> NDArray[np.float64]:
    """The running total at the end of each block."""
    whole, rest = divmod(weights.size, _BLOCK)
    sums = np.empty(whole + (rest > 0))
    if whole:  # Twice as fast as `sum`.
        sums[:whole] = np.einsum("ij->i", weights[: whole * _BLOCK].reshape(whole, _BLOCK))
    if rest:
        sums[whole] = np.add.reduce(weights[-rest:])
    return np.add.accumulate(sums)


def _largest(logits: _Floats, k: int) -> NDArray[np.intp]:
    """The positions of the logits that are at least the k-th largest."""
    # Each column has a logit as large as its maximum, so the k-th largest maximum is a bound that few others reach.
    columns = min(max(4 * k, 2048), logits.size)
    maxima = logits[: logits.size // columns * columns].reshape(-1, columns).max(axis=0)
    candidates = (logits >= np.partition(maxima, -k)[-k]).nonzero()[0]
    values = logits[candidates]
    kept: NDArray[np.intp] = candidates[values >= np.partition(values, -k)[-k]]
    return kept
