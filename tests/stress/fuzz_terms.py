"""Fuzzes the making of terms, with any Unicode and with texts of a megabyte.

A text must find itself if it has a letter or a digit, and its other spellings must find it alike.
Work that is quadratic in a megabyte would run into the harness's limit on a case's time.
"""

# ruff: noqa: RUF001 (the pieces are letters that look alike)

import sys
import unicodedata

from dwindle import DrawerStore

from .harness import fuzz, read_options

NOW = "2026-01-01"
MOST_BYTES = 2**20
PIECES = [
    *"aaeyyssZZ019..__''  -/\0\n",
    *"éßİıǅΣςйиЙё東々ねーｶﾞ서서ㅋกำ้कि्אَأـ½²™㎏ﷺﬁ🙂’ʼ",
    *"\u0301\u0306\u0316\u0334\u0345\u05b0\u0f73\u20e3\u3099\u00ad\u200b\u200d\u202f\ufe0f",
    *["ing", "ies", "ational", "ость", "вшись", "don't", "the", "HTTP", "fetchTotal"],
]
# These are letters to Unicode, but are invisible or stand for an accent.
NO_TERMS = set("\u115f\u1160\u3164\uffa0") | set(map(chr, range(0xFC5E, 0xFE80)))


def any_character(rng):
    """One that this Python knows, so that it can normalise it as dwindle's newer Unicode does."""
    while True:
        character = chr(rng.randrange(rng.choice([0x600, 0x3400, 0x20000, sys.maxunicode + 1])))
        if unicodedata.category(character) not in ("Cn", "Cs"):
            return character


def draw_text(rng, most_pieces):
    count = rng.randint(1, most_pieces)
    return "".join(rng.choice([*rng.sample(PIECES, 3), any_character(rng)]) for _ in range(count))


def draw_megabyte(rng):
    unit = draw_text(rng, 3)
    start = rng.choice(["", "a", "A", "и", "東"])
    return start + unit * ((MOST_BYTES - 10) // len(unit.encode())) + rng.choice(["", "s", "ing"])


def has_a_term(text):
    kinds = ("Lu", "Ll", "Lt", "Lo", "Nd")
    return any(unicodedata.category(character) in kinds for character in set(text) - NO_TERMS)


def check_text(rng, text, spellings):
    with DrawerStore(":memory:") as store:
        contents = [text, *spellings]
        store.add(
            [{"id": id, "content": each, "created_at": NOW} for id, each in enumerate(contents)]
        )
        found = store.recall(text, now=NOW)
        if not found:
            assert not has_a_term(text), "does not find itself"
            return "no terms"
        assert found.ids == list(range(len(contents))), "misses a spelling"
        assert len(set(found.scores.tolist())) == 1, "scores its spellings apart"
        assert 0 < found.scores[0] <= 1
        for spelling in spellings:
            assert store.recall(spelling, now=NOW)[:] == found[:], "asks otherwise than a spelling"

        store.add([{"id": -1, "content": draw_text(rng, 30), "created_at": NOW}])
        store.recall(text, now=NOW)
        store.remove(-1)
        assert store.recall(text, now=NOW)[:] == found[:], "is moved by a drawer that has gone"
    return "finds itself"


def other_spellings(rng, text):
    place = rng.randint(0, len(text))
    invisible = rng.choice("\u00ad\u200e\u2060\ufeff")
    return [
        unicodedata.normalize("NFC", text),
        unicodedata.normalize("NFD", text),
        text[:place] + invisible + text[place:],
        f"\u202f{text}!",
    ]


def check(rng):
    is_long = rng.random() < 0.005
    text = draw_megabyte(rng) if is_long else draw_text(rng, rng.choice([2, 6, 40]))
    try:
        outcome = check_text(rng, text, [] if is_long else other_spellings(rng, text))
    except BaseException as error:
        error.add_note(ascii(text[:200]))
        raise
    return f"{outcome}, in a megabyte" if is_long else outcome


if __name__ == "__main__":
    fuzz(read_options(__doc__), check)
