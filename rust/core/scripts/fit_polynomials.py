"""Print the coefficients that src/simd/math.rs and src/simd/half_lives.rs use."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def minimax(x: Floats, target: Floats, scale: Floats, degree: int) -> Floats:
    """The polynomial p with the least max |scale * (p(x) - target)|, by Lawson's reweighting."""
    basis = np.vander(x, degree + 1, increasing=True)
    weights = np.ones_like(x)
    for _ in range(2000):
        root = np.sqrt(weights) * scale
        coefficients = np.linalg.lstsq(basis * root[:, None], target * root, rcond=None)[0]
        weights *= np.abs(scale * (basis @ coefficients - target))
        weights /= weights.sum()
    return coefficients.astype(np.float64)


def exp2_coefficients() -> Floats:
    """2^f = 1 + f + f(f - 1)q(f), which is exact at both ends of [0, 1]."""
    f = np.linspace(0.0, 1.0, 2001)[1:-1]
    bend = f * (f - 1)
    q = minimax(f, (np.exp2(f) - 1 - f) / bend, bend / np.exp2(f), 3)
    return (np.polynomial.Polynomial(q) * [0, -1, 1] + [1, 1]).coef.astype(np.float64)


def eighth_coefficients() -> Floats:
    """2^(g - 1/8) for g in [1/16, 3/16], with the value 1 at g = 1/8.

    It is fitted to a slightly flatter curve. Where two pieces of the decay curve meet, the older
    one then starts lower than the newer one ends, by more than rounding can make up.
    """
    f = np.linspace(-1 / 16, 1 / 16, 2000)
    flatter = np.exp2(f) * (1 - 16 * 1e-7 * f)
    q = np.polynomial.Polynomial(minimax(f, (flatter - 1) / f, np.abs(f) / flatter, 2))
    f_of_g = np.polynomial.Polynomial([-1 / 8, 1])
    coefficients = (1 + f_of_g * q(f_of_g)).coef.astype(np.float32).astype(np.float64)
    # The constant is set last, so that rounding the others leaves the value at 1/8 exact.
    coefficients[0] += 1 - np.polynomial.Polynomial(coefficients)(1 / 8)
    return coefficients


def log2_coefficients() -> Floats:
    """log2(m) = s p(s^2), where s = (m - 1)/(m + 1) and m is in [1, 2]."""
    s = np.linspace(0.0, 1 / 3, 2001)[1:]
    return minimax(s * s, np.log2((1 + s) / (1 - s)) / s, s, 4)


if __name__ == "__main__":
    fits = {
        "EXP2": exp2_coefficients(),
        "LOG2": log2_coefficients(),
        "CUBIC": eighth_coefficients(),
        "EIGHTHS": np.exp2(np.arange(8) / 8),
    }
    for name, fitted in fits.items():
        print(name, ", ".join(str(np.float32(c)) for c in fitted))
