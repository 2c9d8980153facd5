"""A tracker of delayed rewards."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, Self

from numpy.typing import NDArray

from .. import _native
from .._errors import invalid_value
from .._inputs.checks import instance, number, quantity, text
from .._inputs.times import NO_SETTINGS
from .._kernels.discount import DiscountConfig
from .._public import public_reward
from .._table.fields import REWARD
from .._table.reader import read
from .._table.request import Reading, Request
from . import _format, _labels
from ._labels import ImpulsivityLabel
from ._rates import DomainRates
from ._results import Choice, Comparison, PatienceReport, Reward, Upkeep, WaitingCheck

_REQUIRED = (REWARD["label"], REWARD["amount"], REWARD["delay"])
_OPTIONAL = tuple(field for field in REWARD.values() if field not in _REQUIRED)
_REWARDS = Reading(_REQUIRED + _OPTIONAL, _REQUIRED, "rewards")
_DEFAULT_DOMAIN = "general"


@public_reward
class RewardTracker:
    """Keeps any number of delayed rewards, and says what they are worth now, in float64.

    It has `len`, `in`, `[reward_id]` and `del`, and iterates over ids in order of creation.
    `rates` is a `DomainRates`, which is shared and not copied, or a mapping to make one from.
    Threads may share a tracker.

    >>> tracker = RewardTracker()
    >>> soon = tracker.create_reward("patch", 60, delay=2)
    >>> late = tracker.create_reward("rewrite", 120, delay=30)
    >>> tracker.compare_rewards(soon.id, late.id).preferred.label
    'patch'
    >>> [reward.label for reward in tracker.update(elapsed=2).matured]
    ['patch']
    """

    def __init__(
        self, config: DiscountConfig = DiscountConfig(), rates: Mapping[str, float] | None = None
    ) -> None:
        self._config = instance("config", config, DiscountConfig)
        self._rates = rates if isinstance(rates, DomainRates) else DomainRates(rates)
        self._book = _native.RewardBook(config)
        # The book releases the GIL during long passes, so threads need a lock to share it.
        self._lock = threading.RLock()

    @property
    def config(self) -> DiscountConfig:
        """The config that every reward is valued under."""
        return self._config

    @property
    def rates(self) -> DomainRates:
        """The rates that new rewards take."""
        return self._rates

    def create_reward(
        self,
        label: str,
        amount: float,
        delay: float,
        *,
        domain: str = _DEFAULT_DOMAIN,
        discount_rate: float | None = None,
        id: str | None = None,
    ) -> Reward:
        """Add a reward. With no `discount_rate`, it takes its domain's current rate and keeps it.

        `id` is the caller's own id for it, which must not be in use.
        """
        if discount_rate is None:
            discount_rate = self._rates.rate_for(text("domain", domain))
        if isinstance(label, str) and _native.is_null(label):
            raise invalid_value("label", label, "is blank; give some text")
        if isinstance(id, str) and _native.is_null(id):  # in `create_rewards`, a blank id is null
            raise invalid_value("id", id, "is blank; give some text, or None for a new id")
        new_id = _native.new_reward_id() if id is None else id
        row = _format.checked_row(new_id, label, amount, delay, domain, discount_rate)
        with self._lock:
            self._book.add(row)
        return self._snapshot(row)

    def create_rewards(self, rewards: Any) -> list[str]:
        """Add a table or rows of new rewards, all or none, and return their ids.

        Each has a `label`, an `amount` and a `delay`, and may have a `domain`, a `discount_rate`
        and an `id`.
        """
        new = _native.Gathered(NO_SETTINGS, _REQUIRED)
        read(rewards, Request(_REWARDS), new)
        with self._lock:
            return self._book.add_many(
                new, _DEFAULT_DOMAIN, self._rates._table, self._rates.default
            )

    def adjust(
        self,
        reward_id: str,
        *,
        delay: float | None = None,
        discount_rate: float | None = None,
        amount: float | None = None,
    ) -> Reward:
        """Change any of a reward's delay, rate and amount."""
        amount = None if amount is None else quantity("amount", amount)
        delay = None if delay is None else quantity("delay", delay)
        rate = None if discount_rate is None else quantity("discount_rate", discount_rate)
        with self._lock:
            return self._snapshot(self._book.adjust(_as_id(reward_id), amount, delay, rate))

    def compare_rewards(self, reward_a_id: str, reward_b_id: str) -> Comparison:
        """Which of two rewards has the higher subjective value, and by how much."""
        with self._lock:
            a = self[reward_a_id]
            b = self[reward_b_id]
        value_a = a.subjective_value
        value_b = b.subjective_value
        preferred = {1: a, 0: None, -1: b}[_native.compare_values(value_a, value_b)]
        return Comparison(preferred, abs(value_a - value_b), value_a, value_b)

    def check_worth_waiting(self, reward_id: str, threshold: float | None = None) -> WaitingCheck:
        """Whether a reward keeps `threshold` (by default, the config's) of its amount."""
        if threshold is None:
            threshold = self._config.worth_waiting_threshold
        threshold = number("threshold", threshold, 0, 1)
        reward = self[reward_id]
        is_worth = self._config.worth_waiting(reward.delay, reward.discount_rate, threshold)
        return WaitingCheck(is_worth, reward.value_ratio, threshold)

    def immediate_vs_delayed(
        self,
        immediate_amount: float,
        delayed_amount: float,
        delay: float,
        *,
        domain: str = _DEFAULT_DOMAIN,
    ) -> Choice:
        """Choose between an amount now and one later, at the domain's rate. Nothing is stored."""
        immediate = quantity("immediate_amount", immediate_amount)
        amount = quantity("delayed_amount", delayed_amount)
        delay = quantity("delay", delay)
        rate = self._rates.rate_for(text("domain", domain))
        delayed = self._config.subjective_value(amount, delay, rate)
        waits = _native.compare_values(delayed, immediate) > 0
        return Choice(immediate, delayed, rate, "delayed" if waits else "immediate")

    def optimal_delay(self, reward_id: str, min_value: float = 0.5) -> float:
        """The longest delay at which a reward is still worth `min_value`.

        It is 0 if the reward is never worth that much, and `inf` if it always is.
        """
        min_value = quantity("min_value", min_value)
        reward = self[reward_id]
        if reward.amount < min_value:  # the kernel would compare them as float32
            return 0.0
        return self._config.optimal_delay(reward.amount, min_value, reward.discount_rate)

    def preference_reversal(self, reward_a_id: str, reward_b_id: str) -> float | None:
        """The time that must pass for the preference between two rewards to flip.

        None if they tie now, or if it does not flip before either is due.

        >>> tracker = RewardTracker(rates={"general": 1.0})
        >>> small = tracker.create_reward("small", 50, delay=10)
        >>> large = tracker.create_reward("large", 100, delay=15)
        >>> tracker.preference_reversal(small.id, large.id)
        6.0
        """
        with self._lock:
            a = self[reward_a_id]
            b = self[reward_b_id]
        return _native.preference_reversal(self._config, a, b)

    def set_domain_rate(self, domain: str, rate: float) -> None:
        """Set the rate for a domain's future rewards. Those that exist keep theirs."""
        self._rates[domain] = rate

    def most_valuable(self, limit: int = 5, *, domain: str | None = None) -> list[Reward]:
        """The rewards worth most, best first. Ties go to the smaller delay, then the older."""
        domain = None if domain is None else text("domain", domain)
        with self._lock:
            rows = self._book.most_valuable(limit, domain)
        return list(self._snapshots(rows))

    def patience_report(self) -> PatienceReport:
        """The average rate and value, and how many rewards have each impulsivity label."""
        with self._lock:
            total = len(self._book)
            rate_sum, value_sum, reached = self._book.totals(_labels.RATE_BOUNDS)
        counts = [start - end for start, end in pairwise([total, *reached, 0])]
        distribution = {label: n for label, n in zip(ImpulsivityLabel, counts, strict=True) if n}
        divisor = max(total, 1)
        return PatienceReport(total, rate_sum / divisor, value_sum / divisor, distribution)

    def update(self, elapsed: float = 0.0, *, min_value: float | None = None) -> Upkeep:
        """Let `elapsed` pass, then remove and return the rewards that are due or worth too little.

        Rewards mature only if `elapsed > 0`. Those whose subjective value is under `min_value` (by
        default the config's `prune_below`) are pruned, however large they would grow.
        """
        elapsed = quantity("elapsed", elapsed)
        least = self._config.prune_below if min_value is None else quantity("min_value", min_value)
        # The result is built before any reward is removed, so that Ctrl-C cannot lose one.
        ticket = object()
        try:
            with self._lock:
                upkeep = self._preview(elapsed, least)
                self._book.commit(ticket)
        except BaseException:  # Ctrl-C may come after `commit`, before this method has returned
            with self._lock:
                self._book.cancel(ticket)
            raise
        return upkeep

    def to_columns(self) -> dict[str, NDArray[Any]]:
        """Every field of every `Reward` as an array, in order of creation."""
        with self._lock:
            found = self._book.columns()
        found["value_label"] = _labels.value_labels(found["value_ratio"])
        found["impulsivity_label"] = _labels.impulsivity_labels(found["discount_rate"])
        found["worth_waiting"] = self._config.worth_waiting(found["delay"], found["discount_rate"])
        return {field: found[field] for field in Reward.__dataclass_fields__}

    def to_dict(self) -> dict[str, Any]:
        """The config, the rates and every reward, as plain JSON values."""
        with self._lock:
            rows = self._book.rows()
        return _format.write(self._config, self._rates, rows)

    @classmethod
    def from_dict(cls, d: Mapping[str, Any]) -> Self:
        """The tracker that `to_dict` described. Anything else is a `FormatError`."""
        config, rates, rows = _format.read(d)
        tracker = cls(config, rates)
        for row in rows:
            tracker._book.add(row)
        tracker._book.allow_for_earlier_ticks()
        return tracker

    def __len__(self) -> int:
        with self._lock:
            return len(self._book)

    def __contains__(self, reward_id: object) -> bool:
        with self._lock:
            return isinstance(reward_id, str) and self._book.has(reward_id)

    def __iter__(self) -> Iterator[str]:
        with self._lock:
            return iter(self._book.ids())

    __reversed__ = None  # or Python would look up the ids len - 1, ..., 0

    def __getitem__(self, reward_id: str) -> Reward:
        with self._lock:
            return self._snapshot(self._book.get(_as_id(reward_id)))

    def __delitem__(self, reward_id: str) -> None:
        with self._lock:
            self._book.remove(_as_id(reward_id))

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_dict, (self.to_dict(),)

    def __repr__(self) -> str:
        return f"<RewardTracker of {len(self)}>"

    def _preview(self, elapsed: float, min_value: float) -> Upkeep:
        matured, pruned, remaining = self._book.preview(elapsed, min_value)
        return Upkeep(list(self._snapshots(matured)), list(self._snapshots(pruned)), remaining)

    def _snapshots(self, rows: Iterable[_format.Row]) -> Iterator[Reward]:
        for count, row in enumerate(rows, 1):
            if count % 256 == 0:
                # A kernel that cannot allocate its result aborts, so memory must run out here.
                bytes(1 << 22)
            yield self._snapshot(row)

    def _snapshot(self, row: _format.Row) -> Reward:
        _, _, amount, delay, _, rate = row
        config = self._config
        ratio = config.value_ratio(delay, rate)
        return Reward(
            *row,
            config.subjective_value(amount, delay, rate),
            ratio,
            _labels.value_label(ratio),
            _labels.impulsivity_label(rate),
            config.worth_waiting(delay, rate),
        )


def _as_id(reward_id: object) -> str:
    if not isinstance(reward_id, str):
        raise KeyError(reward_id)
    return reward_id
