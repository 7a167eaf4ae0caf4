"""What one of a client's settings files says about the way to its provider."""

from collections.abc import Mapping
from typing import NamedTuple


class Source(NamedTuple):
    """One settings file, without anything that `headroom install` added."""

    name: str
    variables: Mapping[str, str]
    """The variables that it sets. They win over the shell's."""
    base_urls: Mapping[str, str]
    """The other base URLs that it names, by key."""
    is_users: bool
    """It is the user's own file. A project's may come from anyone, so no proxy or CA is ever taken from one."""
    can_be_overridden: bool
    """`headroom run` has a way to make its own proxy win over this file's."""
