# Makes calls at the very depth where CPython's frame stack needs a new chunk. The fix is another depth.
import resource, sys


def leaf(a=0, b=0, c=0, d=0, e=0, f=0, g=0, h=0, i=0, j=0, k=0, m=0, n=0, o=0, p=0, q=0, r=0, s=0):
    pass


def descend(depth, calls):
    if depth:
        return descend(depth - 1, calls)
    for _ in range(calls):
        leaf()  # blamed


def faults_at(depth, calls):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    descend(depth, calls)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before


faults = []
for depth in range(150):
    faults.append(faults_at(depth, 20))
faults_at(faults.index(max(faults)) + (10 if "fixed" in sys.argv else 0), 40_000)
