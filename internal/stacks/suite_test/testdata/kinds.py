# Calls getppid from each kind of place that Python runs code in. With "block", its threads wait instead.
import asyncio
import os
import queue
import sqlite3
import sys
import tempfile
import threading
import time


def in_thread():
    for _ in range(2):
        os.getppid()  # line:thread


async def in_task():
    await asyncio.sleep(0)
    os.getppid()  # line:task


async def tasks():
    await asyncio.gather(in_task(), in_task(), in_task())


def numbers():
    for _ in range(4):
        yield os.getppid()  # line:generator


class Made:
    def __init__(self):
        self.parent = os.getppid()  # line:method


def größe_测():
    os.getppid()  # line:wide


if sys.argv[1:] == ["block"]:
    threading.Thread(target=queue.Queue().get).start()
    threading.Thread(target=lambda: sorted([1], key=lambda _: time.sleep(600))).start()
    print("ready", flush=True)
    sys.stdin.read()

for _ in range(2):
    if os.fork() == 0:
        os.getppid()  # line:worker
        os._exit(0)
    os.wait()
threads = [threading.Thread(target=in_thread) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
asyncio.run(tasks())
list(numbers())
Made()
größe_测()
with tempfile.TemporaryDirectory() as folder:
    sqlite3.connect(folder + "/db").execute("create table t(x)")  # line:commit
