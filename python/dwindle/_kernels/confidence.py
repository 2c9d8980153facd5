"""Confidence in a record, and the gate that turns it into a hook's action."""

from dataclasses import KW_ONLY, dataclass
from enum import IntEnum
from typing import Literal

from .. import _native
from .._config import Config
from .._errors import invalid_value
from .._inputs.checks import choice, half_life, number
from .._public import public


@public
class HookAction(IntEnum):
    """What a hook does about a read: allow it, attach the record to it, or deny it and inject
    the record in its place."""

    ALLOW = 0
    ATTACH = 1
    DENY = 2


HOOK_ACTIONS = tuple(HookAction)


@public
@dataclass(frozen=True)
class ConfidenceConfig(Config, _native.ConfidenceKernels):
    """How far a record is trusted, and the kernels that compute and gate it.

    `ref_boost` multiplies the score of a record with a reference, and `confirmation_cap` caps the
    factor that confirmations earn. Under the "share" `contributor_rule` a lone author's record
    keeps a third of its score. If you work alone, use "bonus", under which it keeps all of it.

    >>> ConfidenceConfig(contributor_rule="bonus").confidence("developer_manual", 0, 1, 0)
    0.8
    """

    half_life_days: float = 90.0
    ref_boost: float = 1.5
    deny_threshold: float = 0.6
    attach_threshold: float = 0.3
    _: KW_ONLY
    confirmation_cap: float | None = None
    contributor_rule: Literal["share", "bonus"] = "share"

    def __post_init__(self) -> None:
        cap = self.confirmation_cap
        self._settle(
            half_life_days=half_life("half_life_days", self.half_life_days),
            ref_boost=number("ref_boost", self.ref_boost, 1),
            deny_threshold=number("deny_threshold", self.deny_threshold, 0, 1),
            attach_threshold=number("attach_threshold", self.attach_threshold, 0, 1),
            confirmation_cap=None if cap is None else number("confirmation_cap", cap, 1),
            contributor_rule=choice("contributor_rule", self.contributor_rule, ("share", "bonus")),
        )
        if self.attach_threshold > self.deny_threshold:
            problem = f"is above deny_threshold ({self.deny_threshold}); lower it"
            raise invalid_value("attach_threshold", self.attach_threshold, problem)
        self._configure()
