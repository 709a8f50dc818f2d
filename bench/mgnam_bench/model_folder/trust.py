"""Remembering the model folders that this user fitted, so that their code may run unasked."""

import json
from contextlib import suppress
from pathlib import Path

from mgnam_bench.store.files import sha256


def remember(digests: dict[str, str]) -> None:
    """`digests` covers every file that loading reads, so any change makes the folder a stranger."""
    marker = _marker(digests)
    with suppress(OSError):  # Without a cache, the folder needs --trust like any other.
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()


def is_remembered(digests: dict[str, str]) -> bool:
    with suppress(OSError):
        return _marker(digests).is_file()
    return False


def _marker(digests: dict[str, str]) -> Path:
    import pooch

    name = sha256(json.dumps(digests, sort_keys=True).encode())
    return Path(pooch.os_cache("mgnam"), "fitted", name)
