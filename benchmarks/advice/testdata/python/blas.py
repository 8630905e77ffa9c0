# Multiplies small matrices between other work, while OpenBLAS's workers spin. The fix is one thread.
import numpy

matrix = numpy.ones((128, 128))
for _ in range(200):
    matrix @ matrix
    sum(range(100_000))
