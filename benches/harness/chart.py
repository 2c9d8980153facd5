"""Draws the headline jobs: a panel for each, a bar for each contender."""

from statistics import median

from matplotlib import rc_context
from matplotlib.figure import Figure

from harness.labels import LIMIT, OURS, TENTH, duration, is_ours

# The first case of each of these sections.
PANELS = ["bench_every_field", "bench_by_vector", "bench_top_k", "bench_kernel"]
BLUE, GREY, PALE = "#1f6feb", "#8c959f", "#d8dee4"


def draw(sections, path):
    cases = [next(iter(sections[name]["cases"].items())) for name in PANELS]
    figure = Figure(figsize=(11, 6.4), layout="constrained", facecolor="white")
    figure.suptitle("Time per call on two cores (shorter is better)", fontsize=13)
    for place, (name, case) in enumerate(cases, 1):
        _panel(figure.add_subplot(2, 2, place), name, case["seconds"])
    with rc_context({"svg.hashsalt": OURS}):  # the same results give the same file
        figure.savefig(path, metadata={"Date": None})


def _panel(axes, title, seconds):
    names = sorted(seconds.keys() - {TENTH}, key=seconds.get, reverse=True)
    times = [seconds[who] for who in names]
    longest = min(times[0], 2.5 * median(times))  # or the slowest peer would flatten the rest
    colours = [BLUE if is_ours(who) else PALE if who == LIMIT else GREY for who in names]
    bars = axes.barh(names, [min(time, longest) for time in times], color=colours, height=0.7)
    labels = [duration(time) + (" (bar cut)" if time > longest else "") for time in times]
    axes.bar_label(bars, labels, padding=4, fontsize=9)
    axes.set_title(title[0].upper() + title[1:], loc="left", fontsize=10, fontweight="bold")
    axes.set(xticks=[], xlim=(0, 1.4 * longest), ylim=(len(names) - 11.5, len(names) - 0.4))
    axes.tick_params(length=0, labelsize=9)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.spines["left"].set_bounds(-0.5, len(names) - 0.5)
