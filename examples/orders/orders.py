"""An order service: POST a JSON list of items, and it stores them in SQLite.

Usage: orders.py PORT [--one-transaction]
"""
import http.server
import json
import sqlite3
import sys

db = sqlite3.connect("orders.db")
db.execute("create table if not exists items(name, quantity)")


def store(items):
    for item in items:
        db.execute("insert into items values(:name, :quantity)", item)
        db.commit()


def store_at_once(items):
    with db:
        db.executemany("insert into items values(:name, :quantity)", items)


class Orders(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        items = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        (store_at_once if "--one-transaction" in sys.argv else store)(items)
        self.send_response_only(204)
        self.end_headers()


http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Orders).serve_forever()
