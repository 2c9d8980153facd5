"""Score and rank things whose worth fades with time."""

import importlib as _importlib
import typing as _typing

from . import _native

if _typing.TYPE_CHECKING:
    from . import rewards as rewards
    from ._arguments import ALL
    from ._confidence.records import ConfidenceScore, Record
    from ._confidence.store import ConfidenceStore
    from ._drawers import Drawer, Triple, sort_triples
    from ._errors import FormatError, InputError
    from ._index import DrawerIndex
    from ._inputs.sources import RecordSource
    from ._kernels.blends import Tilt, WeightedSum
    from ._kernels.confidence import ConfidenceConfig, HookAction
    from ._kernels.decay import DecayConfig
    from ._kernels.discount import DiscountConfig
    from ._native import get_num_threads, set_num_threads, simd_level
    from ._rank import rank, score
    from ._ranking import Hit, Ranking
    from ._search.evaluate import Evaluation, evaluate
    from ._search.search import SearchResult, asearch, search
    from ._search.tune import Tuning, tune
    from ._store.group_view import GroupView
    from ._store.results import Page, RecallResult
    from ._store.store import DrawerStore
    from ._table.schema import Schema
    from .rewards import Reward, RewardTracker
    from .rewards._labels import ImpulsivityLabel, ValueLabel
    from .rewards._rates import DomainRates

__version__: str = _native.VERSION

__all__ = [
    "ALL",
    "ConfidenceConfig",
    "ConfidenceScore",
    "ConfidenceStore",
    "DecayConfig",
    "DiscountConfig",
    "DomainRates",
    "Drawer",
    "DrawerIndex",
    "DrawerStore",
    "Evaluation",
    "FormatError",
    "GroupView",
    "Hit",
    "HookAction",
    "ImpulsivityLabel",
    "InputError",
    "Page",
    "Ranking",
    "RecallResult",
    "Record",
    "RecordSource",
    "Reward",
    "RewardTracker",
    "Schema",
    "SearchResult",
    "Tilt",
    "Triple",
    "Tuning",
    "ValueLabel",
    "WeightedSum",
    "asearch",
    "evaluate",
    "get_num_threads",
    "rank",
    "score",
    "search",
    "set_num_threads",
    "simd_level",
    "sort_triples",
    "tune",
]

# Each module loads on first use: making all their dataclasses would slow every import.
_EXPORTS = {
    "_kernels.blends": ("Tilt", "WeightedSum"),
    "_kernels.confidence": ("ConfidenceConfig", "HookAction"),
    "_kernels.decay": ("DecayConfig",),
    "_kernels.discount": ("DiscountConfig",),
    "_drawers": ("Drawer", "Triple", "sort_triples"),
    "_errors": ("FormatError", "InputError"),
    "_arguments": ("ALL",),
    "_index": ("DrawerIndex",),
    "_store.store": ("DrawerStore",),
    "_store.group_view": ("GroupView",),
    "_store.results": ("Page", "RecallResult"),
    "rewards._labels": ("ImpulsivityLabel", "ValueLabel"),
    "_native": ("get_num_threads", "set_num_threads", "simd_level"),
    "_search.search": ("SearchResult", "asearch", "search"),
    "_search.evaluate": ("Evaluation", "evaluate"),
    "_search.tune": ("Tuning", "tune"),
    "_rank": ("rank", "score"),
    "_ranking": ("Hit", "Ranking"),
    "rewards._rates": ("DomainRates",),
    "_confidence.records": ("ConfidenceScore", "Record"),
    "_table.schema": ("Schema",),
    "_inputs.sources": ("RecordSource",),
    "_confidence.store": ("ConfidenceStore",),
    "rewards": ("Reward", "RewardTracker"),
}

if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "rewards":
            return _importlib.import_module(".rewards", __name__)
        for module, names in _EXPORTS.items():
            if name in names:
                globals()[name] = getattr(_importlib.import_module(f".{module}", __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
