#!/usr/bin/env python3
"""Serve SQLite to record --exec. A model for an adapter in any language.

Its promise is --commit immediate. SQLite's manual, under "PRAGMA synchronous",
calls EXTRA durable with a rollback journal, and FULL or EXTRA with a WAL.
"""

import argparse
import base64
import json
import os
import sqlite3
import sys
from typing import Any

Message = dict[str, Any]


def open_store(directory: str, journal: str, synchronous: str) -> sqlite3.Connection:
    """Create the database, or recover it."""
    # Without an isolation level, each statement is a transaction of its own.
    db = sqlite3.connect(os.path.join(directory, "kv.sqlite"), isolation_level=None)
    db.execute(f"PRAGMA synchronous = {synchronous}")
    db.execute(f"PRAGMA journal_mode = {journal}")
    db.execute("PRAGMA wal_autocheckpoint = 16")  # pages, so that a short run checkpoints
    db.execute("CREATE TABLE IF NOT EXISTS kv (key TEXT PRIMARY KEY, value BLOB)")
    return db


def answer(db: sqlite3.Connection, request: Message) -> Message:
    """Carry out one request, and return its answer without the id."""
    op, key = request["op"], request.get("key")
    if op == "put":
        db.execute("REPLACE INTO kv VALUES (?, ?)", (key, base64.b64decode(request["value"])))
    elif op == "delete":
        db.execute("DELETE FROM kv WHERE key = ?", (key,))
    elif op == "get":
        rows = db.execute("SELECT value FROM kv WHERE key = ?", (key,)).fetchall()
        if not rows:
            return {"status": "ENOENT"}
        return {"status": "ok", "value": base64.b64encode(rows[0][0]).decode()}
    elif op != "sync":  # every commit has synced already
        return {"status": "ENOSYS", "detail": f"unknown operation {op}"}
    return {"status": "ok"}


def say(message: Message) -> None:
    print(json.dumps(message), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--journal", default="delete", choices=["delete", "truncate", "persist", "wal"])
    parser.add_argument("--synchronous", default="extra", choices=["off", "normal", "full", "extra"])
    args = parser.parse_args()
    if "POWERCUT_DIR" not in os.environ:
        parser.error("POWERCUT_DIR is not set: run this through record --exec")

    db = open_store(os.environ["POWERCUT_DIR"], args.journal, args.synchronous)
    say({"ready": True})
    for line in sys.stdin:
        request = json.loads(line)
        try:
            reply = answer(db, request)
        except sqlite3.Error as error:
            reply = {"status": "EIO", "detail": str(error)}
        say({"id": request["id"], **reply})
    db.close()


if __name__ == "__main__":
    main()
