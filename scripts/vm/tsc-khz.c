// SPDX-License-Identifier: GPL-2.0
/* Prints the rate of the host's TSC, which is also the guest's. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

/* Reads both clocks, and retries if the process was preempted in between. */
static void read_clocks(double *ticks, double *milliseconds)
{
	struct timespec now;

	do {
		*ticks = __rdtsc();
		clock_gettime(CLOCK_MONOTONIC, &now);
	} while (__rdtsc() - *ticks > 100000);
	*milliseconds = now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main(void)
{
	double ticks[2], milliseconds[2];

	read_clocks(&ticks[0], &milliseconds[0]);
	usleep(200000);
	read_clocks(&ticks[1], &milliseconds[1]);
	printf("%.0f\n", (ticks[1] - ticks[0]) / (milliseconds[1] - milliseconds[0]));
	return 0;
}
