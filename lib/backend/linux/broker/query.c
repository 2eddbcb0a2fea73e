/* Calls that only the caller can make. The broker refuses what the policy does, and no more. */
#include "backend/linux/broker/broker.h"

static bool find(struct notification *notif, struct place *place)
{
	const bool follows = !(notif_arg(notif, 'f') & AT_SYMLINK_NOFOLLOW);

	return walk_existing(notif, follows ? END_FOLLOW : END_LINK, place) == 0;
}

/* A shell has to try a program under commands.deny, or its denial would not be seen. */
static bool passes_for_runnable(struct notification *notif, const struct place *place)
{
	const struct rule *rule = tree_find(&notif->run->tree, place->path)->read_by;

	return rule && rule->source == FROM_COMMANDS;
}

static int permit_running(struct notification *notif, const struct place *place)
{
	const struct rule_tree *tree = &notif->run->tree;

	if (!S_ISDIR(place->st.st_mode))
		return place->path[0] == '/' ? permit(notif, ACT_EXEC, place) : 0;
	/* A folder can be entered unless it is denied, and leads to nothing that is not. */
	return tree_find(tree, place->path)->denied && !tree_opens_below(tree, place->path)
		       ? permit(notif, ACT_READ, place)
		       : 0;
}

/* Landlock has no say in access(), and a rule by name has no mount. Programs act on the answer. */
int query_access(struct notification *notif)
{
	const int mode = (int)notif_arg(notif, 'm');
	struct place at;
	bool refused;

	if (!find(notif, &at))
		return ANSWER_CONTINUE;
	/* In a folder, writing means making names. */
	refused = ((mode & W_OK) &&
		   permit(notif, S_ISDIR(at.st.st_mode) ? ACT_CREATE : ACT_WRITE, &at)) ||
		  (!passes_for_runnable(notif, &at) &&
		   (((mode & R_OK) && !permit_copy(notif, &at) && permit(notif, ACT_READ, &at)) ||
		    ((mode & X_OK) && permit_running(notif, &at))));
	/* A program that hears no would not go on to the call that asks. */
	if (refused && !(mode & X_OK && !S_ISDIR(at.st.st_mode)) &&
	    ask_would_wait(notif,
			   !(mode & W_OK)	    ? ACT_READ
			   : S_ISDIR(at.st.st_mode) ? ACT_MKDIR
						    : ACT_WRITE,
			   &at))
		return ANSWER_CONTINUE;
	if (!refused && at.by_host)
		return outcome(faccessat(AT_FDCWD, link_to(at.fd).text, mode, AT_EACCESS));
	return refused ? EACCES : ANSWER_CONTINUE;
}

/* For execve() and chdir(). Mounts and Landlock stop only the programs that existed at launch. */
int query_entry(struct notification *notif)
{
	struct place at;

	if (!find(notif, &at))
		return ANSWER_CONTINUE;
	if (permit_running(notif, &at))
		return EACCES;
	notif->permitted =
		at.path[0] == '/' && access_decide(&notif->run->tree, ACT_EXEC, at.path).allowed;
	return ANSWER_CONTINUE;
}
