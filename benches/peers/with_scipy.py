"""SciPy on the likelihood of `fit_rate`, given its gradient and a start near the answer."""

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit, log_expit

HALF_CHI_SQUARED = 3.841458820694124 / 2


def fit_rate(sooner, later, delay, chose_later):
    """The rate, and the ends of its profile-likelihood interval."""
    sign = np.where(chose_later, 1.0, -1.0)

    def loss(logs):
        rate, sensitivity = np.exp(logs)
        factor = 1 / (1 + rate * delay)
        margin = sign * sensitivity * (later * factor - sooner)
        missed = expit(-margin)
        slope = sensitivity * rate * np.sum(missed * sign * later * delay * factor**2)
        return -log_expit(margin).sum(), np.array([slope, -np.sum(missed * margin)])

    best = minimize(loss, np.log([0.01, 0.1]), jac=True, method="L-BFGS-B", tol=1e-12)

    def excess(log_rate):
        gaps = sign * (later / (1 + np.exp(log_rate) * delay) - sooner)

        def given_rate(log_sensitivity):
            margin = np.exp(log_sensitivity[0]) * gaps
            return -log_expit(margin).sum(), -np.sum(expit(-margin) * margin)

        least = minimize(given_rate, best.x[1:], jac=True, method="L-BFGS-B", tol=1e-12).fun
        return least - best.fun - HALF_CHI_SQUARED

    reach = 15 / np.sqrt(len(sign))
    ends = (brentq(excess, best.x[0], best.x[0] + step, xtol=1e-4) for step in (-reach, reach))
    return tuple(np.exp([best.x[0], *ends]))
