"""`update` matures a reward on the tick at which it is due, and loses none."""

import sys
from fractions import Fraction

import pytest
from dwindle import DiscountConfig, RewardTracker


def test_nothing_is_pruned_unless_that_is_asked_for():
    tracker = RewardTracker()
    far = tracker.create_reward("far", 1, 3600)
    tracker.create_reward("worthless", 0, 3600)
    assert (tracker.update().pruned, tracker.update(1).pruned, len(tracker)) == ([], [], 2)
    assert len(tracker.update(min_value=far.subjective_value / 2).pruned) == 1
    assert [reward.id for reward in tracker.update(3599).matured] == [far.id]


@pytest.mark.parametrize("tick", ["1/10", "1/24", "1/3", "1/1440", "7/10", "1/49", "1000000/3"])
@pytest.mark.parametrize("is_saved", [False, True])
def test_a_reward_matures_on_its_tick_however_the_ticks_round(tick, is_saved):
    tick, tracker = Fraction(tick), RewardTracker()
    due = [*range(1, 50), 240, 1440]
    tracker.create_rewards(
        {"label": list(map(str, due)), "amount": [1] * len(due), "delay": [n * tick for n in due]}
    )
    matured = []
    for turn in range(1, due[-1] + 1):
        matured += [(int(reward.label), turn) for reward in tracker.update(float(tick)).matured]
        if is_saved:
            tracker = RewardTracker.from_dict(tracker.to_dict())
    assert matured == [(turn, turn) for turn in due]


def test_rounding_is_allowed_for_over_many_ticks():
    tracker = RewardTracker()
    tracker.create_reward("tomorrow", 1, 1)
    assert next(n for n in range(1, 86_402) if tracker.update(1 / 86_400).matured) == 86_400


@pytest.mark.parametrize("ticks_a_day", [96, 288, 1440])
def test_a_tracker_that_is_saved_each_day_is_not_late(ticks_a_day):
    tracker, days = RewardTracker(), list(range(1, 61))
    tracker.create_rewards({"label": list(map(str, days)), "amount": days, "delay": days})
    for day in days:
        upkeeps = [tracker.update(1 / ticks_a_day) for _ in range(ticks_a_day)]
        assert [reward.amount for reward in upkeeps[-1].matured] == [day]
        tracker = RewardTracker.from_dict(tracker.to_dict())


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_a_reward_that_is_not_quite_due_waits(scale):
    tracker = RewardTracker()
    tracker.create_reward("a", 1, scale * (1 + 1e-8))
    assert [tracker.update(scale / 10).remaining for _ in range(11)] == [1] * 10 + [0]


def test_an_interrupt_after_any_native_call_changes_nothing():
    """Python raises a Ctrl-C as a function starts, or as a native one returns."""
    tracker = RewardTracker(DiscountConfig(prune_below=0.5))
    for label, amount, delay in [("early", 9, 1), ("due", 9, 3), ("tiny", 0.5, 9), ("far", 9, 9)]:
        tracker.create_reward(label, amount, delay)

    def interrupt(frame, event, _):
        if event in ("call", "c_return") and frame.f_code.co_filename != __file__:
            chances.append(event)
            if len(chances) == place:
                raise KeyboardInterrupt

    for place in range(1, 1000):
        copy, chances = RewardTracker.from_dict(tracker.to_dict()), []
        copy.update(1, min_value=0)  # which an interrupt of the next must not take back
        sys.setprofile(interrupt)
        try:
            upkeep = copy.update(2)
            break
        except KeyboardInterrupt:
            assert [copy[id].delay for id in copy] == [2, 8, 8], place
        finally:
            sys.setprofile(None)
    assert place > 10
    assert (len(upkeep.matured), len(upkeep.pruned), len(copy)) == (1, 1, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signal timers")
def test_ctrl_c_at_any_moment_loses_no_reward(run_python):
    script = """
        import signal, dwindle

        def ctrl_c(_, frame):
            if is_updating and frame.f_code.co_filename != "<string>":
                raise KeyboardInterrupt

        tracker, is_updating, interrupts = dwindle.RewardTracker(), False, 0
        signal.signal(signal.SIGALRM, ctrl_c)
        for turn in range(4000):
            tracker.create_reward("a", 1, 1)
            waiting, is_updating = len(tracker), True
            try:
                signal.setitimer(signal.ITIMER_REAL, 1e-6 * (1 + turn % 40))
                waiting -= len(tracker.update(1).matured)
            except KeyboardInterrupt:
                interrupts += 1
            is_updating = False
            signal.setitimer(signal.ITIMER_REAL, 0)
            assert len(tracker) == waiting
            tracker.update(1)
        print(interrupts)
    """
    assert int(run_python(script).stdout) > 0
