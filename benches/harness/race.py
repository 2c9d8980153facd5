"""Checks contenders' answers, and times them in turn."""

import gc
import itertools
import math
import time
from statistics import median

from harness import memory
from harness.labels import LIMIT, OURS, duration
from harness.settings import IS_CHECK, SECONDS_PER_RACE, THREADS

TURN_SECONDS = SECONDS_PER_RACE / 200
SLOW_SECONDS = 10 * TURN_SECONDS
FEWEST_LAPS, MOST_LAPS = 5, 25


class Race:
    """Call it with a name and the contenders, and it returns the measured case.

    A contender is a function of no arguments, or a list of them: forms of one peer, of which the
    fastest on this input runs. `agree(ours, theirs)` asserts that an answer is right. Every form of
    every contender must pass it, but for the bare pass and those in `unchecked`.
    """

    def __init__(self, benchmark):
        self._benchmark = benchmark
        self.cases = {}

    def __call__(self, name, contenders, agree=None, *, unchecked=(), weigh=False):
        forms = {who: f if isinstance(f, list) else [f] for who, f in contenders.items()}
        if agree:
            _check(forms, agree, {LIMIT, *unchecked})
        if IS_CHECK:
            seconds = self.once(lambda: {who: min(map(timed, forms[who])) for who in forms})
            return self.record(name, seconds)
        runners = {who: _fastest(forms[who]) for who in forms}
        lap_seconds = sum(runner.turn_seconds for runner in runners.values())
        laps = min(max(int(SECONDS_PER_RACE / lap_seconds), FEWEST_LAPS), MOST_LAPS)
        order, numbers = list(runners.values()), itertools.count()

        def lap():
            slow_ones_rest = next(numbers) % 2
            for runner in order:
                if not (slow_ones_rest and runner.estimate > SLOW_SECONDS):
                    runner.take_turn()
            order.append(order.pop(0))

        self._benchmark.pedantic(lap, rounds=laps)
        case = self.record(name, {who: median(runner.times) for who, runner in runners.items()})
        if weigh:
            case["bytes"] = {who: memory.extra(runner.call) for who, runner in runners.items()}
            print("    MB:", {who: round(size / 1e6, 1) for who, size in case["bytes"].items()})
        return case

    def once(self, experiment):
        """Run an experiment that does its own timing, and return what it returns."""
        return self._benchmark.pedantic(experiment)

    def record(self, name, seconds):
        """Add a row of results. The caller may fill in its `bytes`."""
        name += ", 1 thread" if THREADS == 1 else ""
        print(f"\n  {name}:", "; ".join(f"{who} {duration(s)}" for who, s in seconds.items()))
        self.cases[name] = {"seconds": seconds, "bytes": {}}
        return self.cases[name]


def timed(call, repeats=1):
    """Seconds per call, with the garbage collector off, as in `timeit`."""
    gc.disable()
    start = time.perf_counter()
    for _ in range(repeats - 1):
        call()
    _freed_after_the_clock_stops = call()
    seconds = time.perf_counter() - start
    gc.enable()
    return seconds / repeats


def wait_until_idle():
    """Thread pools spin for a while after a job, and would take a core from the next contender."""
    window = 0.01  # the kernel counts other threads' time only at its ticks
    for _ in range(100):
        before = time.process_time()
        time.sleep(window)
        if time.process_time() - before < window / 10:
            return


def _check(forms, agree, unchecked):
    """Also every form's first call, in which some compile."""
    ours = forms[OURS][0]()
    for who in forms.keys() - {OURS}:
        for form in forms[who]:
            theirs = form()
            try:
                if who not in unchecked:
                    agree(ours, theirs)
            except AssertionError as error:
                raise AssertionError(f"{who} gives another answer") from error


class _Runner:
    def __init__(self, call):
        self.call, self.times = call, []
        self.estimate = timed(call)
        if self.estimate < SLOW_SECONDS:
            self.estimate = min(timed(call) for _ in range(3))
        if self.estimate < TURN_SECONDS / 10:
            self.estimate = timed(call, int(TURN_SECONDS / 2 / self.estimate))
        self.repeats = math.ceil(TURN_SECONDS / self.estimate)
        # A short call first gets its threads awake and its data into the cache, untimed.
        self.warm_ups = math.ceil(self.repeats / 4) if self.estimate < 5 * TURN_SECONDS else 0
        self.turn_seconds = self.estimate * (self.repeats + self.warm_ups) + 0.01

    def take_turn(self):
        wait_until_idle()
        for _ in range(self.warm_ups):
            self.call()
        self.times.append(timed(self.call, self.repeats))


def _fastest(forms):
    wait_until_idle()
    return min(map(_Runner, forms), key=lambda runner: runner.estimate)
