# Waits for a message by calling select with no timeout to speak of. The fix gives it one.
import select, socket, sys, time

quiet, _ = socket.socketpair()
end = time.monotonic() + 0.6
while (left := end - time.monotonic()) > 0:
    select.select([quiet], [], [], left if "fixed" in sys.argv else 0)  # blamed
