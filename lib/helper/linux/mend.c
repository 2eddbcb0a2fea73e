/* Ordinary calls that the sandbox would break, made to behave as they do outside it. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "helper/linux/mount_api.h"
#include "helper/linux/trap.h"
#include "helper/terminal.h"
#include "util/fd.h"

/*
 * The filter refuses the setgid bit, which on a folder grants nothing. We set it ourselves, on a
 * descriptor that is known to be a folder and that was opened through the sandbox's mounts.
 */
static int set_group_bit(const struct trap *trap)
{
	struct resolved place;
	char link[32];
	struct stat st;
	int fd, answer = EPERM;

	if (trap->root < 0 ||
	    !trap_path(trap, false, !(trap_arg(trap, 'f') & AT_SYMLINK_NOFOLLOW), &place) ||
	    !trap_is_live(trap))
		return EPERM;
	if (place.missing)
		return place.error;
	fd = open_exact_in(trap->root, place.path);
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (fd >= 0 && fstat(fd, &st) == 0 && S_ISDIR(st.st_mode) &&
	    judge_path(&trap->run->plan, &trap->run->view, ACT_METADATA, place.path).allowed)
		answer =
			chmod(link, (mode_t)trap_arg(trap, 'm') & 03777) == 0 ? ANSWER_DONE : errno;
	fd_close(&fd);
	return answer;
}

/* An id that the namespace lacks gives EINVAL, and programs such as fakeroot only expect EPERM. */
static int refuse_other_owner(const struct trap *trap)
{
	uid_t user = (uid_t)trap_arg(trap, 'u');
	gid_t group = (gid_t)trap_arg(trap, 'g');

	if ((user == (uid_t)-1 || user == geteuid()) && (group == (gid_t)-1 || group == getegid()))
		return ANSWER_CONTINUE;
	return EPERM;
}

/* Inside, the host's process group reads as 0, so that is what a shell hands the terminal back to.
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
	if (trap->call->action == MEND_SETGID)
		return set_group_bit(trap);
	return trap->call->action == MEND_CHOWN ? refuse_other_owner(trap)
						: hand_terminal_back(trap);
}
