# Healthy: asks a quick peer now and then, among real work.
import os, socket

peer = socket.create_connection(("127.0.0.1", int(os.environ["PEER"])))
for _ in range(600):
    sum(range(60_000))
    peer.sendall(b"get\n")
    peer.recv(64)
