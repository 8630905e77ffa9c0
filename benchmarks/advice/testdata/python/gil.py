# Computes in four threads. The fix is processes.
import concurrent.futures as futures, sys


def total(n):
    result = 0
    for i in range(n):  # blamed
        result += i * i  # blamed
    return result


Pool = futures.ProcessPoolExecutor if "fixed" in sys.argv else futures.ThreadPoolExecutor
with Pool(4) as pool:
    list(pool.map(total, [4_000_000] * 4))
