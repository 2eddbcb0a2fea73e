/* Calls that the broker cannot make for the caller. It refuses what the policy does, and no more.
 */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"

static bool find(struct trap *trap, struct place *place)
{
	const bool follows = !(trap_arg(trap, 'f') & AT_SYMLINK_NOFOLLOW);

	return walk_arg(trap, false, follows ? END_FOLLOW : END_LINK, place) == 0 && place->fd >= 0;
}

/* A shell has to try a program under commands.deny, or its denial would not be seen. */
static bool passes_for_runnable(struct trap *trap, const struct place *place)
{
	const struct rule *rule = view_find(&trap->run->view, place->path)->read_by;

	return rule && rule->source == FROM_COMMANDS;
}

static int permit_running(struct trap *trap, const struct place *place)
{
	const struct view *view = &trap->run->view;

	if (!S_ISDIR(place->st.st_mode))
		return place->path[0] == '/' ? permit(trap, ACT_EXEC, place) : 0;
	/* A folder can be entered unless it is denied, and leads to nothing that is not. */
	return view_find(view, place->path)->denied && !view_opens_below(view, place->path)
		       ? permit(trap, ACT_READ, place)
		       : 0;
}

/* Landlock has no say in access(), and a rule by name has no mount. Programs act on the answer. */
int query_access(struct trap *trap)
{
	const int mode = (int)trap_arg(trap, 'm');
	struct place at;
	bool refused;

	if (!find(trap, &at))
		return ANSWER_CONTINUE;
	/* In a folder, writing means making names. */
	refused = ((mode & W_OK) &&
		   permit(trap, S_ISDIR(at.st.st_mode) ? ACT_CREATE : ACT_WRITE, &at)) ||
		  (!passes_for_runnable(trap, &at) &&
		   (((mode & R_OK) && !permit_copy(trap, &at) && permit(trap, ACT_READ, &at)) ||
		    ((mode & X_OK) && permit_running(trap, &at))));
	if (!refused && at.by_host)
		return outcome(faccessat(AT_FDCWD, link_to(at.fd).text, mode, AT_EACCESS));
	return refused ? EACCES : ANSWER_CONTINUE;
}

/* For execve() and chdir(). Mounts and Landlock stop only the programs that existed at launch. */
int query_entry(struct trap *trap)
{
	struct place at;

	return find(trap, &at) && permit_running(trap, &at) ? EACCES : ANSWER_CONTINUE;
}
