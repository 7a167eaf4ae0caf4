"""The marker, which ends a view that leaves something out and names the original."""

from headroom_core.hashing import digest


def original_hash(original: str) -> str:
    """Returns the hash by which the model retrieves an original."""
    return digest(original.encode())


def marker(original: str) -> str:
    return f"<<ccr:{original_hash(original)}>>"
