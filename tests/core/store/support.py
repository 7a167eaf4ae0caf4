"""What tests do to a store behind its back."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import redis

FIXTURES = Path(__file__).with_name("fixtures")


def age(store, seconds):
    """Make all that is in a store so much older."""
    if store.name.startswith("redis://"):
        with redis.Redis.from_url(store.name) as client:
            for key in set(client.scan_iter()):
                if (left := client.pttl(key)) > 0:
                    client.pexpire(key, left - int(seconds * 1000))
        return
    with closing(sqlite3.connect(store.name)) as db, db:
        db.execute("UPDATE items SET expires = expires - ?", (seconds,))


def on_disk(store, secret):
    """Whether any file of an SQLite store holds these bytes.

    It must not be called while this process has the store open and another does too: closing a file drops its locks.
    """
    path = Path(store.name)
    return any(secret in file.read_bytes() for file in path.parent.glob(f"{path.name}*"))


def released(number, path):
    """Make a store of a released format. Returns its conversations' next requests, each with what has to be sent."""
    with closing(sqlite3.connect(path)) as db:
        db.executescript((FIXTURES / f"format-{number}.sql").read_text("utf-8"))
    return [json.loads(line) for line in (FIXTURES / f"format-{number}.jsonl").read_text("utf-8").splitlines()]


def sent_for(link, request):
    """What goes out for one of those requests."""
    exchange = link.prepare(request["path"], request["headers"], json.dumps(request["body"]).encode())
    return json.loads(exchange.body)
