"""Marks the classes that the package exports."""

from types import FunctionType
from typing import TypeVar

Class = TypeVar("Class", bound=type)


def public(cls: Class, module: str = "dwindle") -> Class:
    """Name a class `dwindle.X`, so that pickles of it or its methods outlive any move."""
    cls.__module__ = module
    for member in vars(cls).values():
        function = getattr(member, "__func__", member)
        if isinstance(function, FunctionType) and str(function.__module__).startswith("dwindle."):
            function.__module__ = module
    return cls


def public_reward(cls: Class) -> Class:
    """The same, for `dwindle.rewards.X`."""
    return public(cls, "dwindle.rewards")
