# Watches 3,000 quiet descriptors and one busy one with poll. The fix is epoll.
import os, resource, select, sys

resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
watcher = select.epoll() if "fixed" in sys.argv else select.poll()
for _ in range(3000):
    watcher.register(os.eventfd(0), select.POLLIN)
watcher.register(os.eventfd(1), select.POLLIN)
for _ in range(4000):
    watcher.poll()  # blamed
