/* SPDX-License-Identifier: MIT */
/*
 * Usage: c [POLICY [MEBIBYTES]]. Runs /bin/true for each line of input, with that much heap in
 * use.
 */
#include "../harness.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	const size_t size = argc > 2 ? strtoul(argv[2], NULL, 10) << 20 : 1;
	sbx_manager *manager = bench_manager(argc > 1 ? argv[1] : "{}");
	volatile char *heap = malloc(size);

	if (!heap)
		err(EXIT_FAILURE, "malloc");
	for (size_t i = 0; i < size; i += 4096)
		heap[i] = 1;
	while (getchar() == '\n') {
		bench_run_true(manager, SBX_BACKEND_SECCOMP);
		putchar('\n');
		fflush(stdout);
	}
	free((void *)heap);
	sbx_manager_free(manager);
	return 0;
}
