/* What macOS has no means for. No back end claims a guarantee there that rests on one of these. */
#include <errno.h>
#include <unistd.h>

#include "supervisor/platform.h"

void platform_adopt_orphans(void)
{
}

void platform_die_with_parent(void)
{
}

int platform_limit_tree(struct run *run, pid_t init, sbx_error **err)
{
	(void)run, (void)init;
	return error_set(err, SBX_ESETUP, "macOS cannot limit a whole tree");
}

void platform_release_tree(struct tree_usage *usage)
{
	(void)usage;
}

void platform_sample_tree(const struct run *run, int64_t limits, struct tree_usage *usage)
{
	(void)run;
	usage->hit = limits & BIT(GUARANTEE_MEMORY) ? GUARANTEE_MEMORY : GUARANTEE_PROCESSES;
}

int platform_listen(struct run *run, int listener, sbx_error **err)
{
	(void)run, (void)listener, (void)err;
	return 0;
}

int platform_watch_host(const struct run *run)
{
	(void)run;
	errno = 0;
	return -1;
}

int platform_staged_fd(void)
{
	return -1;
}

void platform_serve_staged(void)
{
}

void platform_serve_stops(void)
{
}

void platform_release_sockets(void)
{
}

void platform_reap_tracees(const struct run *run)
{
	(void)run;
}

void platform_stop_answering(void)
{
}

void platform_clear_away(void)
{
}

void platform_answer(struct run *run, int listener)
{
	(void)run, (void)listener;
}

void platform_reside(struct run *run)
{
	(void)run;
	_exit(1);
}

bool platform_release(const struct run *run)
{
	(void)run;
	return false;
}
