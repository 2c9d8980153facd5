"""The chart of a tuning."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import missing_extra

try:
    from matplotlib.figure import Figure
except ImportError as error:
    raise missing_extra("plot", error) from error


def plot_trials(trials: dict[str, NDArray[Any]], measure: str) -> Figure:
    """A heat map, for the `age_from` and access boost of the best trial."""
    best = int(trials["value"].argmax())
    age_from = trials["age_from"][best]
    boost = trials["access_boost"][best]
    shown = (trials["age_from"] == age_from) & (trials["access_boost"] == boost)
    half_lives, across = np.unique(trials["half_life_days"], return_inverse=True)
    weights, up = np.unique(trials["weight"], return_inverse=True)
    values = np.full((len(weights), len(half_lives)), np.nan)
    values[up[shown], across[shown]] = trials["value"][shown]

    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.add_subplot()
    figure.colorbar(axes.imshow(values, origin="lower", aspect="auto"), label=measure)
    axes.plot(across[best], up[best], "o", color="white", markeredgecolor="black", markersize=9)
    axes.set_xticks(range(len(half_lives)), list(map(_duration, half_lives)), fontsize=8)
    axes.set_yticks(range(len(weights)), [f"{weight:g}" for weight in weights], fontsize=8)
    title = f"Best {measure} {trials['value'][best]:.3f} (age from {age_from}, boost {boost:g})"
    axes.set(xlabel="half-life", ylabel="weight of Tilt", title=title)
    return figure


def _duration(days: float) -> str:
    if days < 1:
        return f"{days * 24:.0f}h"
    if days < 365:
        return f"{days:.0f}d"
    return f"{days / 365:.0f}y"
