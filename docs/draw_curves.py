"""Draws docs/curves.svg, or the file named as its argument. Needs matplotlib."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from dwindle import DecayConfig

# Each curve's label, colour and line style, from the slowest to fade to the fastest.
CURVES = {
    "power": ("power, exponent=0.3", "#CC79A7", "-."),
    "hyperbolic": ("hyperbolic", "#009E73", "--"),
    "exponential": ("exponential", "#0072B2", "-"),
    "gaussian": ("gaussian", "#D55E00", (0, (5, 1))),
    "linear": ("linear", "#555555", ":"),
}


def main(path: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "curves", "font.size": 11})
    figure, axes = plt.subplots(figsize=(7.2, 3.8), layout="constrained")
    ages = np.linspace(0, 4, 401)
    for curve, (label, colour, style) in CURVES.items():
        config = DecayConfig(half_life_days=1, curve=curve, exponent=0.3)
        axes.plot(ages, config.factor(ages), label=label, color=colour, linestyle=style, lw=2)
    axes.set(xlabel="age in half-lives", ylabel="factor", xlim=(0, 4), ylim=(-0.02, 1.02))
    axes.set(xticks=range(5), yticks=np.linspace(0, 1, 5))
    axes.grid(color="#E5E5E5")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(framealpha=1, edgecolor="white", handlelength=3)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("curves.svg"))
