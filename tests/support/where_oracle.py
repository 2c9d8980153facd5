"""`where=` again in plain Python, and random metadata and filters to try it on.

The draws take a `random.Random`.
"""

import math
import operator

ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
OPERATORS = ["$eq", "$ne", "$in", "$nin", "$contains", *ORDERS]


def _is_number(value):
    return type(value) in (int, float)


def _equal(left, right):
    """Python compares an int with a float exactly, but unlike JSON it takes True for 1."""
    if _is_number(left) and _is_number(right):
        return left == right
    if type(left) is not type(right):
        return False
    if isinstance(left, list):
        return len(left) == len(right) and all(map(_equal, left, right))
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(_equal(left[key], right[key]) for key in left)
    return left == right


def _look_up(value, key):
    """Every value that a dotted key could mean, those under the longer names first."""
    if not isinstance(value, dict):
        return
    if key in value:
        yield value[key]
    for dot in reversed(range(len(key))):
        if key[dot] == ".":
            yield from _look_up(value.get(key[:dot]), key[dot + 1 :])


def _has_operators(condition):
    return isinstance(condition, dict) and any(name.startswith("$") for name in condition)


def _holds(value, name, operand):
    match name:
        case "$eq":
            return _equal(value, operand)
        case "$ne":
            return not _equal(value, operand)
        case "$in":
            return any(_equal(value, choice) for choice in operand)
        case "$nin":
            return not any(_equal(value, choice) for choice in operand)
        case "$contains":
            return isinstance(value, list) and any(_equal(item, operand) for item in value)
    are_numbers = _is_number(value) and _is_number(operand)
    are_texts = isinstance(value, str) and isinstance(operand, str)
    return (are_numbers or are_texts) and ORDERS[name](value, operand)


def _meets(metadata, key, condition):
    if key == "$and":
        return all(matches(metadata, part) for part in condition)
    if key == "$or":
        return any(matches(metadata, part) for part in condition)
    # No operator tells a missing key from a null.
    value = next(_look_up(metadata, key), None)
    if _has_operators(condition):
        return all(_holds(value, name, operand) for name, operand in condition.items())
    return _equal(value, condition)


def matches(metadata, where):
    return all(_meets(metadata, key, condition) for key, condition in where.items())


def _is_json(value):
    if isinstance(value, dict):
        return all(isinstance(key, str) for key in value) and _is_json([*value, *value.values()])
    if isinstance(value, list):
        return all(map(_is_json, value))
    if isinstance(value, str):
        return not any("\ud800" <= character <= "\udfff" for character in value)
    return math.isfinite(value) if isinstance(value, int | float) else value is None


def _is_valid_entry(key, condition):
    if key in ("$and", "$or"):
        return isinstance(condition, list) and all(map(is_valid, condition))
    if key.startswith("$"):
        return False
    return not _has_operators(condition) or all(
        name in OPERATORS and (name not in ("$in", "$nin") or isinstance(operand, list))
        for name, operand in condition.items()
    )


def is_valid(where):
    if not (isinstance(where, dict) and _is_json(where)):
        return False
    return all(_is_valid_entry(key, condition) for key, condition in where.items())


PLAIN_SCALARS = [None, True, False, 0, 1, 1.0, 2, 2.5, "1", "a", "b"]
# Neighbours that a float64, a wrong sign or an order by UTF-16 would confuse.
AWKWARD_SCALARS = [
    *PLAIN_SCALARS,
    *[-1, -0.0, 0.1, 0.30000000000000004, 0.3, 5e-324, 1e308, -1e308, 1e22, 1e23],
    *[2**53, 2**53 + 1, 2.0**53, -(2**53) - 1, -(2.0**53)],
    *[2**63 - 1, 2**63, 2.0**63, -(2**63), -(2.0**63), 2**64 - 1, 2**64 - 2, 2.0**64],
    *["", "A", "ab", "a\0", "a\0b", "é", "e\u0301", "\uffff", "😀", "null", "true", "[1]"],
    *['"', "\\", "%", "$eq", "' OR 1=1 --", "}],:", "{[", "a" * 300, "a" * 300 + "b"],
]
PLAIN_KEYS = ["a", "b"]
AWKWARD_KEYS = [*PLAIN_KEYS * 4, "a.b", "b.a", "", "0", "A", "é", 'a"b', "a\0", "a$", "*", "a[0]"]


def _draw_value(rng, keys, scalars, depth):
    kind = rng.random() if depth else 1
    if kind < 0.2:
        return [_draw_value(rng, keys, scalars, depth - 1) for _ in range(rng.randrange(4))]
    if kind < 0.4:
        return draw_metadata(rng, keys, scalars, depth - 1)
    return rng.choice(scalars)


def draw_metadata(rng, keys=PLAIN_KEYS, scalars=PLAIN_SCALARS, depth=2):
    return {key: _draw_value(rng, keys, scalars, depth) for key in rng.choices(keys, k=3)}


def _draw_condition(rng, keys, scalars):
    def value():
        return _draw_value(rng, keys, scalars, rng.choice([0, 0, 1]))

    def operand(name):
        if name in ("$in", "$nin"):
            return [value() for _ in range(rng.choice([0, 1, 3, 12]))]
        return value()

    if rng.random() < 0.2:
        return value()
    return {name: operand(name) for name in rng.sample(OPERATORS, rng.choice([1, 1, 1, 2]))}


def draw_where(rng, keys=PLAIN_KEYS, scalars=PLAIN_SCALARS, depth=2):
    where = {}
    for _ in range(rng.choice([1, 1, 1, 2])):
        if depth and rng.random() < 0.35:
            parts = [draw_where(rng, keys, scalars, depth - 1) for _ in range(rng.randint(1, 3))]
            where[rng.choice(["$and", "$or", "$or"])] = parts
        else:
            path = rng.choices(keys, k=rng.choice([1, 1, 1, 2, 3]))
            where[".".join(path)] = _draw_condition(rng, keys, scalars)
    return where
