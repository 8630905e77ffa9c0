# Reads lines from a socket with a timeout, a byte at a time. The fix is makefile.
import os, socket, sys

peer = socket.create_connection(("127.0.0.1", int(os.environ["PEER"])), timeout=5)
lines = peer.makefile("rb")
for _ in range(40):
    peer.sendall(b"get\n" * 1000)
    if "fixed" in sys.argv:
        lines.read(3000)
        continue
    for _ in range(3000):
        peer.recv(1)  # blamed
