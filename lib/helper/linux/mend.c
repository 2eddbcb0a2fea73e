/* Ordinary calls that the sandbox would break, made to behave as they do outside it. */
#include <errno.h>
#include <unistd.h>

#include "helper/linux/linux.h"
#include "helper/linux/trap.h"
#include "helper/terminal.h"

/* An id that the namespace lacks gives EINVAL, and programs such as fakeroot only expect EPERM. */
static int refuse_other_owner(const struct trap *trap)
{
	uid_t user = (uid_t)trap_arg(trap, 'u');
	gid_t group = (gid_t)trap_arg(trap, 'g');

	if ((user == (uid_t)-1 || user == userns_user()) &&
	    (group == (gid_t)-1 || group == userns_group()))
		return ANSWER_CONTINUE;
	return EPERM;
}

/*
 * Inside, the host's process group reads as 0, so that is what a shell hands the terminal back
 * to.
 */
static int hand_terminal_back(const struct trap *trap)
{
	pid_t group;

	if (!trap_read(trap, trap_arg(trap, 'a'), &group, sizeof(group)) || group != 0)
		return ANSWER_CONTINUE;
	return terminal_take_back(trap->run) ? ANSWER_DONE : errno;
}

int mend_call(struct trap *trap)
{

	return trap->call->action == MEND_CHOWN ? refuse_other_owner(trap)
						: hand_terminal_back(trap);
}
