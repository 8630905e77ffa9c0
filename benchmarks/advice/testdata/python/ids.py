# Asks the kernel for 16 random bytes for each id. The fix draws them in bulk.
import io, os, sys

pool = io.BytesIO()
for number in range(300_000):
    if "fixed" not in sys.argv:
        os.urandom(16).hex()  # blamed
        continue
    if number % 256 == 0:
        pool = io.BytesIO(os.urandom(4096))
    pool.read(16).hex()
