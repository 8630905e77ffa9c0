"""A service with the fault that its argument names."""
import queue
import resource
import select
import socket
import sys
import threading
import time

listener = socket.create_server(("127.0.0.1", 0))
both = threading.Barrier(2)


def transfer(first, second):
    with first:
        both.wait()
        with second:  # line:second lock
            pass


def ask():
    with socket.create_connection(listener.getsockname()) as peer:
        peer.sendall(b"?")
        peer.recv(1)  # line:request


def start(target, *args):
    threading.Thread(target=target, args=args).start()


scene = sys.argv[1]
if scene in ("Lock", "RLock"):
    accounts, ledger = getattr(threading, scene)(), getattr(threading, scene)()
    start(transfer, accounts, ledger)
    start(transfer, ledger, accounts)
elif scene == "workers":
    start(queue.Queue().get)
    start(lambda: queue.SimpleQueue().get())
    start(threading.Event().wait)
elif scene == "deaf":
    clients = [socket.create_connection(listener.getsockname()) for _ in range(3)]
    time.sleep(3600)  # line:deaf
elif scene == "leak":
    resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
    leaked = []
    try:
        while True:
            leaked.append(socket.socket())
    except OSError:
        time.sleep(3600)
elif scene == "unanswered":
    start(ask)
    time.sleep(3600)
elif scene == "answered":
    client = socket.create_connection(listener.getsockname())
    server = listener.accept()[0]
    for end, other in [(client, server), (server, client)] * 3:
        end.send(b".")
        other.recv(1)
    loop = select.epoll()
    loop.register(client, select.EPOLLIN)
    loop.register(listener, select.EPOLLIN)
    loop.poll()
elif scene == "threads":
    while True:
        start(time.sleep, 0.08)
        time.sleep(0.04)
elif scene == "spin":
    while True: pass  # line:spin
listener.accept()
