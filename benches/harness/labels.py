"""The names of special contenders, and how figures are written."""

OURS = "dwindle"
TENTH = "dwindle, a tenth of the rows"
LIMIT = "bare pass"
NUMPY, BLOCKED = "NumPy", "NumPy, blocked"
HAND_TUNED = "Numba, hand-tuned"


def is_ours(name):
    return name.startswith(OURS)


def duration(seconds):
    for unit, size in [("s", 1), ("ms", 1e-3), ("µs", 1e-6)]:
        if seconds >= size:
            return f"{figure(seconds / size)} {unit}"
    return f"{figure(seconds / 1e-9)} ns"


def figure(value):
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}"


def count(rows):
    for unit, size in [("M", 10**6), ("k", 10**3)]:
        if rows >= size:
            return f"{rows / size:g}{unit}"
    return str(rows)
