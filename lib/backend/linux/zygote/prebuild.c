/* A supervisor from its birth until it takes up a run. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "backend/linux/zygote/zygote.h"
#include "protocol/wire.h"
#include "supervisor/platform.h"
#include "supervisor/watchdog.h"
#include "util/array.h"
#include "util/fd.h"

static struct snapshot snapshot;

static _Noreturn void decline(struct run *run)
{
	wire_send(run->control, FRAME_DECLINED, 0, NULL, 0);
	close(run->control);
	supervise_finish();
	watchdog_dismiss();
	_exit(0);
}

/* Building must leave no trace on the host, and copy nothing that snapshot_is_fresh() cannot check.
 */
static bool can_be_built_ahead(const struct rule_tree *tree)
{
	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		if (node->masked && tree_opens_below(tree, node->path))
			return false;
	return !tree->absent.count;
}

static bool take_snapshot(struct run *run)
{
	const struct sandbox_plan *plan = &run->plan;

	if (!plan->access.namespaces || plan->access.mount.count ||
	    (plan->tmpdir && !plan->access.broker))
		return false;
	if (tree_resolve(&plan->access, TREE_INSPECT, &run->tree, &run->report.warning, NULL) ==
		    0 &&
	    can_be_built_ahead(&run->tree) && snapshot_take(run, &snapshot))
		return true;
	tree_clear(&run->tree);
	strv_clear(&run->report.warning);
	return false;
}

/* A lock or a flag on the zygote's /dev/null would pass from one run to another. */
static bool reopen_streams(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		close(fd);
		if (open("/dev/null", fd ? O_WRONLY : O_RDONLY) != fd)
			return false;
	}
	return true;
}

/* One that came while we stood by was not meant for this run. */
static bool has_signal(struct pollfd caught)
{
	sigset_t pending;

	sigemptyset(&pending);
	/* A handler may have run only after poll() had found the request. */
	return sigpending(&pending) < 0 || !sigisemptyset(&pending) || poll(&caught, 1, 0) != 0;
}

void prebuild(struct run *run, int lifeline)
{
	struct pollfd polled[] = {
		{run->control, POLLIN, 0}, {lifeline, POLLIN, 0}, {-1, POLLIN, 0}, {-1, POLLIN, 0}};
	struct buf words = {0};

	if (!reopen_streams())
		decline(run);
	run->ahead = take_snapshot(run);
	if (run->ahead && !supervise_ahead(run, &polled[2].fd, &polled[3].fd))
		decline(run);
	/* With time to spare, a first look brings in the memory that the second will need. */
	if (run->ahead && poll(polled, 1, 0) == 0 && !snapshot_is_fresh(run, &snapshot))
		decline(run);
	if (poll(polled, ARRAY_SIZE(polled), -1) != 1 || !polled[0].revents ||
	    !request_receive(run, &words) || has_signal(polled[3]))
		decline(run);
	/* The command gets ready while we look, and starts only on platform_release(). */
	if (run->ahead && !(supervise_open_streams() && request_forward(run, &words) &&
			    snapshot_is_fresh(run, &snapshot)))
		decline(run);
	buf_clear(&words);
}

bool platform_release(const struct run *run)
{
	bool ok = fd_send_all(run->request, "", 1);

	snapshot_clear(&snapshot);
	return ok;
}
