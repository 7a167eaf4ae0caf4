"""The marker, which ends a view that leaves something out and names the original."""

from headroom_core.digest import digest


def original_hash(original: str) -> str:
    return digest(original.encode())


def marker(original: str) -> str:
    return f"<<ccr:{original_hash(original)}>>"
