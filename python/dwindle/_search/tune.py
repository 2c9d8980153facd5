"""Settings learnt from labelled queries, and judged on queries that they were not chosen with."""

import math
import sys
import time
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError
from .._inputs.checks import choice
from .._inputs.times import Timestamp
from .._kernels.blends import Blend, Metric, Tilt
from .._kernels.decay import DecayConfig
from .._native import Queries
from .._public import public
from .._table.schema import Schema
from .evaluate import as_table, mean, named_columns, read_log

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HALF_LIVES = (
    1 / 24, 1 / 8, 0.25, 0.5, 1, 2, 4, 7, 14, 30, 60, 90, 180, 365, 730, 1825, 3650, 7305,
)  # fmt: skip
_WEIGHTS = (0.0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
_FOLDS = 10
_FEWEST_QUERIES = 20
# Each native call takes about this long, so that Ctrl-C is noticed between calls.
_STEP_SECONDS = 0.1
# Progress is shown only once tuning has taken this long.
_QUIET_SECONDS = 2.0


@public
@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    """What `tune` found.

    `before` is the measure under the given settings, and `after` under tuned ones, each query
    judged by settings that were chosen without it. `gain_interval` is the 95% interval of the
    difference. `improved` says that the whole interval is above 0. If so, `decay` and `blend` are
    the best settings, and if not, the given ones. `trials` has an entry for each setting tried.
    """

    before: float
    after: float
    relevance_only: float
    gain_interval: tuple[float, float]
    improved: bool
    decay: DecayConfig
    blend: Blend
    trials: dict[str, NDArray[Any]]
    _measure: str = field(default="ndcg", kw_only=True)

    def plot(self) -> "Figure":
        """A chart of the measure by half-life and weight. It needs the `plot` extra."""
        from .plot import plot_trials

        return plot_trials(self.trials, self._measure)

    def __repr__(self) -> str:
        low, high = self.gain_interval
        decay = self.decay
        rows = {
            "relevance alone": f"{self.relevance_only:.4f}",
            "before": f"{self.before:.4f}",
            "after": f"{self.after:.4f}",
            "gain (95%)": f"{low:+.4f} to {high:+.4f}",
            "half_life_days": f"{decay.half_life_days:g}",
            "age_from": decay.age_from,
            "access_boost": f"{decay.access_boost:g}",
            "blend": repr(self.blend),
        }
        verdict = "improved" if self.improved else "no clear gain, settings kept"
        return as_table(f"Tuning of {self._measure}: {verdict}", rows)


def tune(
    candidates: Any,
    k: int = 10,
    *,
    query: str,
    label: str,
    relevance: str | None = None,
    distance: str | None = None,
    metric: Metric | None = None,
    asked_at: str | None = None,
    now: Timestamp | None = None,
    decay: DecayConfig = DecayConfig(),
    blend: Blend = Tilt(),
    schema: Schema = Schema(),
    measure: Literal["ndcg", "recall", "mrr"] = "ndcg",
) -> Tuning:
    """Search for the half-life, weight, `age_from` and access boost that rank a log best.

    It takes what `evaluate` takes, with at least 20 queries, and judges by cross-validation.

    >>> pair = [("2024-01-01", 0.9, False), ("2026-01-01", 0.7, True)]
    >>> log = [dict(q=q, created_at=at, score=s, used=u) for q in range(20) for at, s, u in pair]
    >>> tuned = tune(log, 1, query="q", label="used", relevance="score", now="2026-01-02")
    >>> tuned.before, tuned.after, tuned.improved
    (0.0, 1.0, True)
    """
    choice("measure", measure, ("ndcg", "recall", "mrr"))
    names = named_columns(query, label, relevance, distance, metric, asked_at)
    queries, fields = read_log(
        candidates, k, names, metric, now, decay, blend, schema, accesses=True
    )
    if len(queries) < _FEWEST_QUERIES:
        problem = (
            f"has {len(queries)} queries with a relevant row, and tuning needs {_FEWEST_QUERIES}"
        )
        raise InputError("candidates", f"{problem}; log more, or compare settings with evaluate")

    origins = (
        ("created_at", "last_accessed_at") if "last_accessed_at" in fields else (decay.age_from,)
    )
    boosts = dict.fromkeys(
        (decay.access_boost, 0.0) if "access_count" in fields else (decay.access_boost,)
    )
    half_lives = sorted(filter(math.isfinite, {*_HALF_LIVES, decay.half_life_days}))
    decays = [
        replace(decay, half_life_days=days, age_from=origin, access_boost=boost)  # type: ignore[arg-type]
        for origin in origins
        for boost in boosts
        for days in half_lives
    ]
    settings = [(config, weight) for config in decays for weight in _WEIGHTS]
    fold_of = _folds(queries.values)
    by_fold = _totals(queries, decays, fold_of, measure)
    totals = by_fold.sum(axis=0)

    before = queries.measure(decay, blend)[measure]
    after = np.empty_like(before)
    for fold in range(_FOLDS):
        config, weight = _best(settings, totals - by_fold[fold], decay)
        held_out = fold_of == fold
        after[held_out] = queries.measure(config, Tilt(weight))[measure][held_out]
    low, high = _interval_of_mean(np.sort(after - before))
    if low > 0:
        decay, weight = _best(settings, totals, decay)
        blend = Tilt(weight)
    trials = {
        "half_life_days": np.array([config.half_life_days for config, _ in settings]),
        "weight": np.array([weight for _, weight in settings]),
        "age_from": np.array([config.age_from for config, _ in settings], object),
        "access_boost": np.array([config.access_boost for config, _ in settings]),
        "value": totals / len(queries),
    }
    alone = mean(queries.measure(decay, None)[measure])
    return Tuning(
        mean(before),
        mean(after),
        alone,
        (low, high),
        low > 0,
        decay,
        blend,
        trials,
        _measure=measure,
    )


def _best(
    settings: list[tuple[DecayConfig, float]], totals: NDArray[np.float64], given: DecayConfig
) -> tuple[DecayConfig, float]:
    """The config and weight with the highest total.

    A tie goes to the least weight, which disturbs relevance least. Next it goes to the config that
    is most like the given one, so that a setting which the log cannot judge stays as it was.
    """

    def change(setting: tuple[DecayConfig, float]) -> tuple[float, ...]:
        config, weight = setting
        octaves = math.log2(config.half_life_days) - math.log2(given.half_life_days)
        others = (config.age_from != given.age_from) + (config.access_boost != given.access_boost)
        return weight, others, abs(octaves), -config.half_life_days

    return min((settings[at] for at in np.flatnonzero(totals == totals.max())), key=change)


def _folds(values: list[Any]) -> NDArray[np.uint8]:
    """Each query's fold. Queries are dealt to the folds in sorted order, so that the order of the
    log's rows makes no difference."""
    in_order = sorted(range(len(values)), key=lambda place: _sortable(values[place]))
    fold_of = np.empty(len(values), np.uint8)
    fold_of[in_order] = np.arange(len(values)) % _FOLDS
    return fold_of


def _sortable(value: object) -> int | str:
    return value if isinstance(value, int) else str(value)


def _totals(
    queries: Queries, decays: list[DecayConfig], fold_of: NDArray[np.uint8], measure: str
) -> NDArray[np.float64]:
    """The sum of the measure for each fold and setting."""
    totals = np.zeros(_FOLDS * len(decays) * len(_WEIGHTS))
    folds = fold_of.tobytes()
    started = time.monotonic()
    done = 0
    step = 8
    shown = False
    try:
        while done < len(queries):
            before = time.monotonic()
            totals += queries.totals(done, done + step, decays, _WEIGHTS, folds, _FOLDS, measure)
            done += step
            now = time.monotonic()
            step = max(1, min(8 * step, int(step * _STEP_SECONDS / max(now - before, 1e-6))))
            if now - started > _QUIET_SECONDS and sys.stderr is not None and sys.stderr.isatty():
                shown = True
                print(
                    f"\rTuning: {min(done / len(queries), 1):.0%}",
                    end="",
                    file=sys.stderr,
                    flush=True,
                )
    finally:
        if shown:
            print(file=sys.stderr)
    return totals.reshape(_FOLDS, -1)


def _interval_of_mean(values: NDArray[np.float64]) -> tuple[float, float]:
    """Student's 95% interval. The series for its quantile is good to 0.001 from 20 values on."""
    freedom = len(values) - 1
    quantile = 1.959964 + 2.372272 / freedom + 2.822499 / freedom**2
    margin = quantile * float(values.std(ddof=1)) / math.sqrt(len(values))
    return mean(values) - margin, mean(values) + margin
