"""Marks the classes that the package exports."""

from typing import TypeVar

Class = TypeVar("Class", bound=type)


def public(cls: Class) -> Class:
    """Name a class `dwindle.X`, so that its pickles outlive any move."""
    cls.__module__ = "dwindle"
    return cls


def public_reward(cls: Class) -> Class:
    """The same, for `dwindle.rewards.X`."""
    cls.__module__ = "dwindle.rewards"
    return cls
