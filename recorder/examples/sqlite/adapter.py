#!/usr/bin/env python3
"""Serve SQLite to record --exec.

Its promise is --commit immediate. SQLite's manual, under "PRAGMA synchronous",
calls EXTRA durable with a rollback journal, and FULL or EXTRA with a WAL.
"""

import argparse
import os
import sqlite3
import sys

sys.path.insert(0, os.path.join(sys.path[0], "..", "python"))
import protocol


class SQLite(protocol.Store):
    def __init__(self, journal: str, synchronous: str) -> None:
        # Without an isolation level, each statement is a transaction of its own.
        self.db = sqlite3.connect(os.path.join(protocol.directory(), "kv.sqlite"), isolation_level=None)
        self.db.execute(f"PRAGMA synchronous = {synchronous}")
        self.db.execute(f"PRAGMA journal_mode = {journal}")
        self.db.execute("PRAGMA wal_autocheckpoint = 16")  # pages, so that a short run checkpoints
        self.db.execute("CREATE TABLE IF NOT EXISTS kv (key TEXT PRIMARY KEY, value BLOB)")

    def put(self, key: str, value: bytes) -> None:
        self.db.execute("REPLACE INTO kv VALUES (?, ?)", (key, value))

    def get(self, key: str) -> bytes | None:
        rows = self.db.execute("SELECT value FROM kv WHERE key = ?", (key,)).fetchall()
        return bytes(rows[0][0]) if rows else None

    def delete(self, key: str) -> None:
        self.db.execute("DELETE FROM kv WHERE key = ?", (key,))

    def close(self) -> None:
        self.db.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--journal", default="delete", choices=["delete", "truncate", "persist", "wal"])
    parser.add_argument("--synchronous", default="extra", choices=["off", "normal", "full", "extra"])
    args = parser.parse_args()
    protocol.serve(SQLite(args.journal, args.synchronous), sqlite3.Error)
