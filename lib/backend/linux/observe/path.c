/* Finding, for a report, where a call's path leads and who made the call. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "backend/linux/broker/broker.h"
#include "backend/linux/mounts/mount_api.h"
#include "backend/linux/state.h"
#include "util/fd.h"
#include "util/path.h"

/* Sees the host's files, masked or not, except where the sandbox has its own. */
static int look(void *context, const char *path, struct stat *st, char *target)
{
	const struct notification *notif = context;
	const struct run *run = notif->run;
	char theirs[PATH_MAX];

	if (path_within(path, "/proc/self") || path_within(path, "/proc/thread-self")) {
		if (snprintf(theirs, sizeof(theirs), "/proc/%u%s", notif->request.pid,
			     strstr(path, "self") + strlen("self")) >= PATH_MAX)
			return ENAMETOOLONG;
		return resolve_look_at(AT_FDCWD, theirs, st, target);
	}
	if ((tree_replaces(&run->tree, path) && !tree_find(&run->tree, path)->cover->source) ||
	    (access_is_private(&run->plan.access, path) &&
	     !tree_overrides_private(tree_find(&run->tree, path))))
		return resolve_look_at(notif->root, path + 1, st, target);
	return tree_to_host(&run->tree, path, theirs)
		       ? resolve_look_at(AT_FDCWD, theirs, st, target)
		       : errno;
}

/* The caller's folder in /proc stays open. Once its task has ended, using it merely fails. */
static ssize_t read_own_link(const struct notification *notif, const char *name, char *target)
{
	struct observer *observer = &linux_state(notif->run)->observer;
	const pid_t tid = (pid_t)notif->request.pid;
	const ssize_t length = observer->folder_of == tid
				       ? readlinkat(observer->folder, name, target, PATH_MAX - 1)
				       : -1;

	if (length >= 0)
		return length;
	observer->folder_of = tid;
	fd_close(&observer->folder);
	observer->folder = open(task_path(tid, "").text, O_PATH | O_CLOEXEC);
	return readlinkat(observer->folder, name, target, PATH_MAX - 1);
}

/* The folder that a path starts from, into PATH_MAX bytes. */
static bool read_base(const struct notification *notif, int dir, const char *path, char *base)
{
	char name[32] = "cwd";
	ssize_t length = 1;

	base[0] = '/';
	if (dir != AT_FDCWD)
		snprintf(name, sizeof(name), "fd/%d", dir);
	/* The link of a folder that has been moved to another mount reads as "/". */
	if (path[0] != '/' && (length = read_own_link(notif, name, base)) == 1) {
		AUTO_FD fd =
			openat(linux_state(notif->run)->observer.folder, name, O_PATH | O_CLOEXEC);

		crossed_follow(notif, fd);
		length = readlink(link_to(fd).text, base, PATH_MAX - 1);
	}
	if (length > 0)
		base[length] = '\0';
	return length > 0 && base[0] == '/';
}

bool notif_resolve(const struct notification *notif, int dir, const char *path, bool follow,
		   struct resolved *place)
{
	const struct resolve_options options = {
		.keep_last_link = !follow, .look = look, .context = (void *)notif};
	char base[PATH_MAX];

	if (!read_base(notif, dir, path, base) || resolve(base, path, &options, place) != 0)
		return false;
	/* With a final slash, only a folder will do. */
	if (*path && path[strlen(path) - 1] == '/')
		return place->missing ? notif->call->action == (SEE | DO_MKDIR) ||
						notif->call->action == (SEE | DO_RENAME)
				      : S_ISDIR(place->st.st_mode);
	return true;
}

bool notif_path(const struct notification *notif, bool second, bool follow, struct resolved *place)
{
	char path[PATH_MAX];

	if (notif_read_text(notif, notif_arg(notif, second ? 'P' : 'p'), path) != 0 ||
	    (!path[0] && !(notif_arg(notif, 'f') & AT_EMPTY_PATH)))
		return false;
	return notif_resolve(notif, notif_folder(notif, second), path, follow, place);
}

bool notif_is_plainly_allowed(const struct notification *notif, enum act act)
{
	char path[PATH_MAX], base[PATH_MAX], whole[PATH_MAX];
	const char *name = path;

	if (notif_read_text(notif, notif_arg(notif, 'p'), path) != 0 ||
	    !read_base(notif, notif_folder(notif, false), path, base))
		return false;
	while (name[0] == '.' && name[1] == '/' && name[2] != '/')
		name += 2;
	if (!path_join_into(whole, base, name) || !path_is_tidy(whole) ||
	    !access_decide(&notif->run->tree, act, whole).allowed ||
	    access_is_private(&notif->run->plan.access, whole) ||
	    tree_replaces(&notif->run->tree, whole))
		return false;
	/* One call tells whether a link is on the way, where following takes one for each name. */
	AUTO_FD fd = open_without_links(whole);

	return fd >= 0 || errno == ENOENT;
}

/* The command whose reaper is among a task's ancestors. A reaper adopts its command's orphans. */
static int64_t find_command(const struct run *run, pid_t task)
{
	const int most_generations = 1000;

	for (int i = 0; run->command.next && task > 0 && task != run->init && i < most_generations;
	     i++) {
		const pid_t inner = task_read_parent(&task);

		for (const struct command *one = run->command.next; one; one = one->next)
			if (inner > 0 && one->reaper == inner)
				return one->serial;
	}
	return 0;
}

bool notif_attempt(struct notification *notif, struct attempt *attempt)
{
	struct observer *observer = &linux_state(notif->run)->observer;
	const pid_t tid = (pid_t)notif->request.pid;
	AUTO_BUF name = {0};

	/* A thread may have a name of its own. */
	if (observer->leader_of != tid)
		observer->leader = proc_leader(tid);
	observer->leader_of = tid;
	*attempt = (struct attempt){.command = find_command(notif->run, tid)};
	if (proc_read_file(observer->leader, "comm", &name) && name.length) {
		snprintf(notif->program, sizeof(notif->program), "%.*s", (int)name.length - 1,
			 name.data);
		attempt->program = notif->program;
	}
	return notif_is_live(notif);
}
