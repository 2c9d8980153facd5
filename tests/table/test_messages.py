"""Whatever the data holds, what is shown of it is short and harmless to a terminal."""

import pyarrow as pa
import pytest
from dwindle import (
    DecayConfig,
    Drawer,
    FormatError,
    InputError,
    RewardTracker,
    Schema,
    evaluate,
    rank,
    search,
)
from support import each
from support.tables import OLD

ESCAPES = "\x1b[2J\x1b]0;title\x07\x9b\u202e\r"
texts = each("text", {"escapes": ESCAPES, "long": "x" * 10**6, "both": ESCAPES * 10**5})


class Shown:
    def __init__(self, text):
        self._text = text

    def __repr__(self):
        return self._text


class NoArray(Shown):
    def __array__(self, *args, **kwargs):
        raise ValueError(self._text)


def assert_harmless(shown):
    assert len(shown) < 3000
    assert shown.replace("\n", "").isprintable()


@texts
def test_a_ranking(text):
    rows = [OLD | {"id": id, "tenant": text, "score": 1} for id in (text, Shown(text), (text,))]
    for best in (rank(rows, per="tenant"), search(lambda n: rows, relevance="score")):
        assert_harmless(repr(best))
        assert_harmless(best._repr_html_())
        assert repr(best).count("\n") == 4
        assert best.ids[0] == text


@texts
@each(
    "call",
    {
        "time": lambda text: rank([{"created_at": text}]),
        "number": lambda text: rank([OLD | {"importance": text}]),
        "object": lambda text: rank([OLD | {"importance": Shown(text)}]),
        "list": lambda text: rank([OLD | {"importance": [text] * 9}]),
        "no row": lambda text: rank([OLD, text]),
        "name": lambda text: rank([{text: 1}]),
        "many names": lambda text: rank([{f"{n}{text[:99]}": 1 for n in range(5000)}]),
        "delimiter": lambda text: rank({f"a;{text}": [1]}),
        "look-alike": lambda text: rank([OLD | {"expires" + "\x1c" * len(text): 1}]),
        "given name": lambda text: rank([OLD], per=text),
        "root": lambda text: rank([OLD | {text: "{}"}], schema=Schema(root=text)),
        "batches": lambda text: rank([pa.Table.from_pylist([row]) for row in (OLD, {text: 1})]),
        "Arrow type": lambda text: rank(pa.table({"created_at": [{text: 1}]})),
        "key": lambda text: rank([OLD | {"t": 1}, OLD | {"t": text}], per="t"),
        "repeated id": lambda text: evaluate(
            [OLD | {"id": text, "n": 1}] * 2, query="n", label="n", relevance="n"
        ),
        "zone": lambda text: Schema(tz=text),
        "format": lambda text: Schema(time_format=text),
        "array": lambda text: DecayConfig().factor(NoArray(text)),
        "saved": lambda text: DecayConfig.from_dict({text: 1}),
        "metadata": lambda text: Drawer(metadata={text: Shown(text)}),
        "reward": lambda text: RewardTracker().create_rewards(
            [{"id": text, "label": "a", "amount": 1, "delay": 1}] * 2
        ),
    },
)
def test_a_refusal(call, text):
    with pytest.raises((InputError, FormatError)) as caught:
        call(text)
    assert_harmless(str(caught.value))
