"""Hashed runs of tokens, for a whole batch at once and without a Python step for each word.

A token is a word, a mark of punctuation, or one character of a script that is written without spaces.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

CHUNK = 32
# Fixed ranges, not the interpreter's Unicode tables, so that trainer and scorer agree on any Python.
SPACES = "\x00-\x20\x7f-\xa0\u1680\u2000-\u200f\u2028-\u202f\u205f-\u206f\u3000\ufeff"
MARKS = (
    "!-/:-@\\[-`{-~\xa1-\xbf\xd7\xf7\u060c\u061f\u0964"
    "\u2010-\u2027\u2030-\u205e\u2070-\u2bff\u3001-\u303f\uff01-\uff0f\uff1a-\uff20"
)
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff\uf900-\ufaff\uff66-\uff9f\U00010000-\U0010ffff"
_BASE = 0x9E3779B1


def count_runs(texts: Sequence[str], close: Sequence[bool], bits: int) -> dict[str, Array]:
    """Each text's distinct tokens and pairs of tokens, hashed to `bits` bits, with 1 + log of their counts.

    Triples count too where there are no spaces. A text that is read `close` has all its triples, whole and
    without their middle. The results come in rows of CHUNK,
    so that a long text makes no other text longer, and "owners" has each row's text.
    A call takes at most 2 ** (32 - bits) texts.
    """
    hashes, text, alone = _tokens(texts)
    closely, base = np.array(close, bool)[text], np.uint32(_BASE)
    hashes += closely  # the same word means something else there
    text = text.astype(np.uint32) << bits
    pairs = _scramble(hashes[:-1] * base + hashes[1:])
    runs = [(hashes, text), (pairs, text[1:])]
    for starts, wanted in ((pairs, closely[2:] | (alone[2:] & alone[1:-1] & alone[:-2])), (hashes, closely[2:])):
        at = np.flatnonzero(wanted & (text[2:] == text[:-2]))
        runs.append((_scramble(starts[at] * ~base + hashes[at + 2]), text[at]))
    keys = [owner | (run * base) >> (32 - bits) for run, owner in runs]
    keys[1] = keys[1][text[1:] == text[:-1]]
    ordered = np.sort(np.concatenate(keys))
    firsts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]])[: len(ordered)])
    distinct, counts = ordered[firsts], np.diff(firsts, append=len(ordered))
    sizes = np.diff(distinct.searchsorted(np.arange(len(texts), dtype=np.uint32) << bits), append=len(distinct))
    chunks = sizes // CHUNK + 1
    padding = chunks * CHUNK - sizes
    places = np.arange(len(distinct)) + np.repeat(padding.cumsum() - padding, sizes)
    tokens, values = np.zeros((chunks.sum(), CHUNK), np.int32), np.zeros((chunks.sum(), CHUNK), np.float32)
    tokens.ravel()[places] = distinct & (2**bits - 1)
    values.ravel()[places] = 1 + np.log(counts.astype(np.float32))
    return {"tokens": tokens, "counts": values, "owners": np.repeat(np.arange(len(texts)), chunks)}


def _tokens(texts: Sequence[str]) -> tuple[Array, Array, Array]:
    """Each token's hash, the number of its text, and whether it is a character by itself."""
    points = np.frombuffer(" ".join(["", *texts, ""]).encode("utf-32-le"), np.uint32)
    # A character's value is 0 for a space, odd for a letter, and even for a token by itself.
    values = _character_values().take(points, mode="clip")
    letter = (values & 1).astype(bool)
    starts = np.flatnonzero((values[1:] != 0) & ~(letter[1:] & letter[:-1])) + 1
    # Weighting each character by a power of the base, then dividing by the power at the token's start, gives
    # the same sum wherever the token stands.
    powers, inverses = _powers(len(points).bit_length())
    sums = (values * powers[: len(values)]).cumsum(dtype=np.uint32)
    hashes = np.diff(sums[starts - 1], append=sums[-1]) * inverses[starts]
    ends = np.cumsum([len(text) + 1 for text in texts])
    text = np.repeat(np.arange(len(texts)), np.diff(starts.searchsorted(ends), prepend=0))
    return _scramble(hashes), text, ~letter[starts]


def _scramble(hashes: Array) -> Array:
    hashes = (hashes ^ (hashes >> 15)) * np.uint32(0x85EBCA6B)
    return hashes ^ (hashes >> 13)


@cache
def _character_values() -> Array:
    size = 0x30000  # the few characters beyond count as the last
    values = _scramble(np.arange(size, dtype=np.uint32) * np.uint32(_BASE)) | 3
    everything = np.arange(size, dtype=np.uint32).tobytes().decode("utf-32-le", "surrogatepass")
    for ranges, mask in ((MARKS + UNSPACED, 0xFFFFFFFE), (SPACES, 0)):
        for found in re.finditer(f"[{ranges}]+", everything):
            values[found.start() : found.end()] &= np.uint32(mask)
    # Case is folded here, once. Only for İ and the final sigma is that more than one character for another.
    lower = everything.replace("İ", "i").lower().replace("ς", "σ")
    return values[np.frombuffer(lower.encode("utf-32-le", "surrogatepass"), np.uint32)]


@cache
def _powers(bits: int) -> tuple[Array, Array]:
    powers, inverses = (
        np.full(2**bits, base, np.uint32).cumprod(dtype=np.uint32) for base in (_BASE, pow(_BASE, -1, 2**32))
    )
    return powers, inverses
