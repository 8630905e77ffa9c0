// Prints what one getppid costs, in nanoseconds: the median of many short batches.
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { BATCHES = 51, CALLS = 1000 };

static double now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1e9 + t.tv_nsec;
}

static int rising(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;
	return (x > y) - (x < y);
}

int main(void)
{
	double ns[BATCHES];
	for (int batch = 0; batch < BATCHES; batch++) {
		double start = now();
		for (int i = 0; i < CALLS; i++)
			syscall(SYS_getppid);
		ns[batch] = (now() - start) / CALLS;
	}
	qsort(ns, BATCHES, sizeof *ns, rising);
	printf("%f\n", ns[BATCHES / 2]);
}
