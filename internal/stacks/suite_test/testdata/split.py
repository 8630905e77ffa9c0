import os
import sys


def split(fd, calls):
    for i in range(calls):
        if i % 10 < 3:
            os.write(fd, b"x")  # line:thirty
        else:
            os.write(fd, b"x")  # line:seventy


wait = sys.argv[2:] == ["wait"]
if wait:
    print("ready", flush=True)
    sys.stdin.readline()  # line:blocked
split(os.open("/dev/null", os.O_WRONLY), int(sys.argv[1]))
if wait:
    print("done", flush=True)
    sys.stdin.read()
