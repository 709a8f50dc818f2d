"""The checksum by which stored files are named and found to be whole."""

import hashlib


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
