# Numbers give a float and anything else an array, so the overloads overlap on purpose.
# mypy: disable-error-code="overload-overlap"
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any, Self, TypeAlias, final, overload

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from ._inputs.arguments import Numbers
from ._kernels.confidence import HookAction
from ._kernels.decay import DecayConfig
from ._ranking import Ranking

_Number: TypeAlias = float | np.floating[Any] | np.integer[Any] | np.bool_
_Days: TypeAlias = _Number | timedelta | np.timedelta64
_Floats: TypeAlias = NDArray[np.float32]
_Winners: TypeAlias = tuple[NDArray[np.int64], _Floats, int, dict[str, NDArray[Any]] | None]
_Terms: TypeAlias = tuple[float, float, float]
_RewardRow: TypeAlias = tuple[str, str, float, float, str, float]

__all__ = [
    "VERSION",
    "ConfidenceKernels",
    "DecayKernels",
    "DiscountKernels",
    "RewardBook",
    "SharedIndex",
    "TimeColumn",
    "TimeReader",
    "base_scores",
    "check_fields",
    "compare_values",
    "crc32",
    "curve_names",
    "dict_keys",
    "domain_codes",
    "find_nulls",
    "get_num_threads",
    "half_life_for",
    "install",
    "pluck",
    "preference_reversal",
    "rank_table",
    "read_numbers",
    "score_table",
    "set_num_threads",
    "simd_level",
    "transpose",
]

VERSION: str

def install(hooks: Mapping[str, object]) -> None: ...
def simd_level() -> str: ...
def get_num_threads() -> int: ...
def set_num_threads(n: int) -> None: ...
def curve_names() -> list[str]: ...
def half_life_for(curve: str, exponent: float, factor: float, days: float) -> float: ...
def base_scores() -> list[float]: ...
def transpose(rows: list[Any]) -> dict[Any, list[Any]] | None: ...
def crc32(data: NDArray[np.uint8], before: int) -> int: ...
def dict_keys(rows: list[Any]) -> tuple[object, ...] | None: ...
def check_fields(fields: dict[str, Any], rows: int) -> None: ...
def pluck(rows: list[Any], name: str, absent: object = None) -> list[Any]: ...
def find_nulls(cells: list[Any]) -> NDArray[np.bool_]: ...
def domain_codes(cells: list[Any], codes: dict[str, int]) -> NDArray[np.int32]: ...
def rank_table(
    fields: dict[str, Any],
    rows: int,
    decay: DecayKernels,
    now: int,
    weights: tuple[float, ...],
    k: int,
    min_score: float,
    explain: bool,
) -> _Winners: ...
def score_table(
    fields: dict[str, Any], rows: int, decay: DecayKernels, now: int, weights: tuple[float, ...]
) -> tuple[_Floats, int]: ...
def compare_values(a: float, b: float) -> int: ...
def preference_reversal(config: DiscountKernels, a: _Terms, b: _Terms) -> float | None: ...
def read_numbers(cells: list[Any], name: str, flags: bool) -> NDArray[np.float64]: ...

@disjoint_base
class DecayKernels:
    def __new__(cls, *_args: object, **_kwargs: object) -> Self: ...
    def _configure(self) -> None: ...
    @overload
    def factor(
        self, age_days: _Days, *, half_life_days: _Days | None = None, out: None = None
    ) -> float: ...
    @overload
    def factor(
        self, age_days: object, *, half_life_days: object = None, out: _Floats | None = None
    ) -> _Floats: ...
    @overload
    def effective_importance(
        self,
        base: _Number,
        age_days: _Days,
        accumulated_boost: _Number = 0.0,
        *,
        half_life_days: _Days | None = None,
        out: None = None,
    ) -> float: ...
    @overload
    def effective_importance(
        self,
        base: object,
        age_days: object,
        accumulated_boost: object = 0.0,
        *,
        half_life_days: object = None,
        out: _Floats | None = None,
    ) -> _Floats: ...
    @overload
    def effective_confidence(
        self,
        base: _Number,
        age_days: _Days,
        *,
        half_life_days: _Days | None = None,
        out: None = None,
    ) -> float: ...
    @overload
    def effective_confidence(
        self,
        base: object,
        age_days: object,
        *,
        half_life_days: object = None,
        out: _Floats | None = None,
    ) -> _Floats: ...
    @overload
    def accumulated_boost(self, access_count: _Number, *, out: None = None) -> float: ...
    @overload
    def accumulated_boost(self, access_count: object, *, out: _Floats | None = None) -> _Floats: ...
    @overload
    def age_at(
        self,
        threshold: _Number,
        base: _Number,
        accumulated_boost: _Number = 0.0,
        *,
        half_life_days: _Days | None = None,
        out: None = None,
    ) -> float: ...
    @overload
    def age_at(
        self,
        threshold: object,
        base: object,
        accumulated_boost: object = 0.0,
        *,
        half_life_days: object = None,
        out: _Floats | None = None,
    ) -> _Floats: ...
    def top_k(
        self,
        base: object,
        age_days: object,
        accumulated_boost: object = 0.0,
        *,
        k: int,
        half_life_days: object = None,
        where: object = None,
    ) -> Ranking: ...

@disjoint_base
class DiscountKernels:
    def __new__(cls, *_args: object, **_kwargs: object) -> Self: ...
    def _configure(self) -> None: ...
    @overload
    def subjective_value(
        self, amount: _Number, delay: _Number, rate: _Number, *, out: None = None
    ) -> float: ...
    @overload
    def subjective_value(
        self, amount: object, delay: object, rate: object, *, out: _Floats | None = None
    ) -> _Floats: ...
    @overload
    def value_ratio(self, delay: _Number, rate: _Number, *, out: None = None) -> float: ...
    @overload
    def value_ratio(
        self, delay: object, rate: object, *, out: _Floats | None = None
    ) -> _Floats: ...
    @overload
    def worth_waiting(
        self, delay: _Number, rate: _Number, threshold: _Number | None = None
    ) -> bool: ...
    @overload
    def worth_waiting(
        self, delay: object, rate: object, threshold: object = None
    ) -> NDArray[np.bool_]: ...
    @overload
    def optimal_delay(
        self, amount: _Number, min_value: _Number, rate: _Number, *, out: None = None
    ) -> float: ...
    @overload
    def optimal_delay(
        self, amount: object, min_value: object, rate: object, *, out: _Floats | None = None
    ) -> _Floats: ...
    def top_k(
        self, amount: object, delay: object, rate: object, *, k: int, where: object = None
    ) -> Ranking: ...

@disjoint_base
class ConfidenceKernels:
    def __new__(cls, *_args: object, **_kwargs: object) -> Self: ...
    def _configure(self) -> None: ...
    @overload
    def confidence(
        self,
        source: _Number | str,
        confirmation_count: _Number,
        contributor_count: _Number,
        age_days: _Days,
        has_ref: _Number = False,
        *,
        out: None = None,
    ) -> float: ...
    @overload
    def confidence(
        self,
        source: object,
        confirmation_count: object,
        contributor_count: object,
        age_days: object,
        has_ref: object = False,
        *,
        out: _Floats | None = None,
    ) -> _Floats: ...
    @overload
    def gate(self, confidence: _Number, confirmed: _Number = False) -> HookAction: ...
    @overload
    def gate(self, confidence: object, confirmed: object = False) -> NDArray[np.uint8]: ...
    def top_k(
        self,
        source: object,
        confirmation_count: object,
        contributor_count: object,
        age_days: object,
        has_ref: object = False,
        *,
        k: int,
        where: object = None,
    ) -> Ranking: ...

@final
class RewardBook:
    def __new__(cls, config: DiscountKernels) -> Self: ...
    def __len__(self) -> int: ...
    def has(self, id: str) -> bool: ...
    def ids(self) -> list[str]: ...
    def get(self, id: str) -> _RewardRow: ...
    def add(self, row: _RewardRow) -> None: ...
    def adjust(self, id: str, delay: float | None, rate: float | None) -> _RewardRow: ...
    def remove(self, id: str) -> None: ...
    def most_valuable(self, limit: int, domain: str | None) -> list[_RewardRow]: ...
    def totals(self, bounds: list[float]) -> tuple[float, float, list[int]]: ...
    def update(
        self, elapsed: float, min_value: float
    ) -> tuple[list[_RewardRow], list[_RewardRow]]: ...

@final
class TimeColumn:
    def nulls(self) -> NDArray[np.bool_]: ...
    def ages(self, now: int) -> _Floats: ...

@final
class TimeReader:
    def __new__(cls, unit: str | None, zone: int | Callable[[int], int] | None) -> Self: ...
    @property
    def naive(self) -> str | None: ...
    def instant(self, value: object, name: str) -> int: ...
    def cells(self, cells: list[Any], name: str) -> TimeColumn: ...
    def reals(self, ticks: Numbers, name: str) -> TimeColumn: ...
    def integers(self, ticks: Numbers, name: str, unit: str | None, wall: bool) -> TimeColumn: ...
    @staticmethod
    def days_between(then: int, now: int) -> float: ...

@final
class SharedIndex:
    def __new__(cls, decay: DecayConfig) -> Self: ...
    def __len__(self) -> int: ...
    def decay(self) -> DecayConfig: ...
    def set_decay(self, decay: DecayConfig) -> None: ...
    def contains(self, id: object) -> bool: ...
    def ids(self) -> list[Any]: ...
    def get(self, id: object) -> dict[str, Any]: ...
    def snapshot(self, group: object, packed: bool) -> tuple[DecayConfig, dict[str, Any]]: ...
    def put(
        self, fields: dict[str, Any], rows: int, skip: list[int], replace: bool | None
    ) -> int: ...
    def remove(self, ids: object) -> int: ...
    def record_access(self, ids: object, now: int, skip_unknown: bool) -> None: ...
    def prune(
        self, now: int, at_most: float | None, min_idle_days: float, dry_run: bool
    ) -> list[Any]: ...
    def top(self, k: int, now: int, group: object, explain: bool) -> tuple[list[Any], _Winners]: ...
    def rerank(
        self,
        ids: object,
        fields: dict[str, Any],
        weights: tuple[float, ...],
        k: int,
        now: int,
        skip_unknown: bool,
        explain: bool,
    ) -> tuple[list[Any], _Winners]: ...
