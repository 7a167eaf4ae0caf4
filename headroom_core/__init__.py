"""Headroom without a proxy: bytes in, bytes out. Start reading at `engine`.

This is all that the addon may import. Each name is loaded at its first use, so that small commands start quickly.
"""

# ruff: noqa: F401, I001

import ast
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    # One request, from its bytes to its ending.
    from .engine import Engine
    from .exchange import Change, Ending, Exchange
    from .faults import contained
    from .read.client import OWN_HEADERS
    from .read.request import MAX_BODY_BYTES
    from .read.response import Response
    from .settings import Settings
    from .stages.refreshing import Refresh
    from .tools.hidden_rounds import JoinedResponse, RoundFailed

    # The APIs' shapes.
    from .wire import frames, route_of, sse, wire_for
    from .wire.call import Call
    from .wire.errors import OBJECTIONS
    from .wire.reply import UNEXPECTED_FORM, Json, Usage, count_in
    from .wire.shape import Lifetime, Wire
    from .wire.spans import Unreadable, dumps, loads
    from .wire.splice import array_of, object_of

    # The store, and what is kept in it.
    from .conversation import housekeeping, keys, originals, usage_records
    from .conversation.lineage import call_anchors
    from .conversation.usage_records import manifests
    from .memory import notes
    from .store import open_store
    from .store.base import DAY, BadStore, Shelf, Store, StoreError
    from .store.paths import config_folder, project_root, state_folder
    from .store.resilient import ResilientStore

    # Shortening and retrieval by themselves.
    from .compress import tokens
    from .compress.context import Context, Outcome
    from .compress.gates import Compressor
    from .compress.marker import original_hash
    from .tools.retrieve import NoExcerpt, selection

    # Money.
    from .cache.model import lease_from, missed_tokens
    from .usage import catalogue, learning
    from .usage.accounts import Account, Expense, Lever
    from .usage.manifest import Action, CacheState, Drift, Line, Manifest, Reason
    from .usage.prices import Price, load_prices, parse_prices
    from .usage.report import BY_CAUSE, BY_REQUEST, Report, Row
    from .usage.savings import Accountant, Simulated, hit_share, observe_growth, spared_tokens
    from .usage.token_scale import TokenScale

    # Small tools.
    from .hashing import digest, fingerprint
    from .memo import Memo
else:
    _HOMES = {
        alias.name: f"{__name__}.{node.module}"
        for node in ast.walk(ast.parse(Path(__file__).read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.level
        for alias in node.names
    }

    def __getattr__(name: str) -> object:
        """Make one of the imports above."""
        if name not in _HOMES:
            raise AttributeError(f"{name} is not among the public names of {__name__}")
        return getattr(__import__(_HOMES[name], fromlist=[name]), name)
