"""What all the adapters share."""

from collections.abc import Callable
from typing import TypeAlias

from .._inputs.times import Timestamp

Now: TypeAlias = Timestamp | Callable[[], Timestamp] | None

SCORE = "dwindle_score"


def missing_extra(extra: str, error: ImportError) -> ImportError:
    advice = f'install dwindle with its "{extra}" extra, dwindle[{extra}]'
    return ImportError(f"{error}; {advice}", name=error.name)


def moment(now: Now) -> Timestamp | None:
    return now() if callable(now) else now
