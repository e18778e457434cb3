"""Near-duplicates, such as one wire story on ten sites, by MinHash over tokens and their pairs."""

from collections.abc import Sequence

import numpy as np

from copytaster.tokens import count_runs

BANDS, ROWS = 16, 4
ALIKE = 0.65  # the share of their tokens and pairs that two copies have in common
SHORT = 400  # characters
READ = 1200  # characters: sites differ in their endings
_MULTIPLIERS = (np.arange(1, BANDS * ROWS + 1, dtype=np.uint64) ** 3 * np.uint64(0x9E3779B97F4A7C15) >> 32).astype(
    np.uint32
) | 1


def signatures(texts: Sequence[str]) -> list[bytes]:
    found = []
    for at in range(0, len(texts), 64):
        part = [text[:READ] for text in texts[at : at + 64]]
        runs = count_runs(part, [False] * len(part), 26)
        tokens = runs["tokens"].astype(np.uint32).ravel()
        hashes = np.where(tokens > 0, _MULTIPLIERS[:, None] * tokens, np.uint32(2**32 - 1))
        starts = runs["tokens"].shape[1] * runs["owners"].searchsorted(np.arange(len(part)))
        found += [row.tobytes() for row in np.minimum.reduceat(hashes, starts, axis=1).T.astype(np.uint16)]
    return found


def bands(signature: bytes, day: int) -> list[int]:
    """Copies on the same day very likely share one of these keys, and other articles very likely none."""
    return (np.frombuffer(signature, np.int64) ^ (day * BANDS + np.arange(BANDS))).tolist()


def alike(one: bytes, other: bytes, length: int, same_site: bool) -> bool:
    if same_site and length < SHORT:  # a wire's own items follow templates, and the one name that differs is the news
        return one == other
    return bool((np.frombuffer(one, np.uint16) == np.frombuffer(other, np.uint16)).mean() >= ALIKE)
