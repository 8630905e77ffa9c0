# Sends commands to redis one at a time. The fix sends a hundred before it waits.
import os, socket, sys

at_once = 100 if "fixed" in sys.argv else 1
redis = socket.create_connection(("127.0.0.1", int(os.environ["PEER"])))
replies = redis.makefile("rb")
for _ in range(20_000 // at_once):
    redis.sendall(b"INCR visits\r\n" * at_once)  # blamed
    for _ in range(at_once):
        replies.readline()  # blamed
