#include "helper/tree.h"

#include <poll.h>
#include <signal.h>

#include "helper/platform.h"

void tree_end(void)
{
	/* One that changed its user cannot be killed, and is not waited for. */
	enum {
		MOST_IDLE_ROUNDS = 20
	};
	pid_t pid;

	for (int idle = 0; idle < MOST_IDLE_ROUNDS;) {
		while ((pid = waitpid(-1, NULL, WNOHANG | TREE_ANY_CHILD)) > 0)
			idle = 0;
		if (pid < 0)
			return;
		/* Again and again, since one may have forked as it was being listed. */
		idle += platform_signal_tree(SIGKILL) == 0;
		poll(NULL, 0, 1);
	}
}
