#include "denial/judge.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/un.h>
#include <unistd.h>

#include "plan/git.h"
#include "util/fd.h"
#include "util/path.h"

/* Without namespaces it is the broker that keeps the host's part of /dev and /proc away. */
static bool has_own_dev(const struct plan *plan)
{
	return plan->namespaces || plan->broker;
}

bool judge_is_private(const struct plan *plan, const char *path)
{
	return has_own_dev(plan) &&
	       (path_within(path, "/proc") || path_within(path, "/dev/shm") ||
		path_within(path, "/dev/pts") || path_within(path, "/dev/mqueue"));
}

static bool is_own_process_file(const char *path)
{
	const char *name = path + strlen("/proc");

	return path_within(path, "/proc/self") || path_within(path, "/proc/thread-self") ||
	       (name[0] && name[1] >= '0' && name[1] <= '9');
}

/* Sets builtin if the path is one that no grant is needed for, or of use for. */
static struct verdict judge_builtin(const struct plan *plan, const struct view *view, enum act act,
				    const char *path)
{
	struct verdict verdict = {.enforced = true};

	if (path_within(path, "/dev") &&
	    strings_find(rule_devices, path + strlen("/dev") + (path[strlen("/dev")] != '\0')) >=
		    0) {
		verdict.builtin = "the standard devices";
		verdict.allowed = act <= ACT_WRITE;
	} else if (view_has_device(view, path)) {
		verdict.builtin = "devices";
		verdict.allowed = act <= ACT_WRITE;
	} else if (has_own_dev(plan) && path_within(path, "/proc")) {
		verdict.builtin = "the sandbox's own /proc";
		verdict.allowed = act <= ACT_EXEC || is_own_process_file(path);
	} else if (has_own_dev(plan) && path_within(path, "/dev")) {
		verdict.builtin = "the sandbox's own /dev";
		verdict.allowed = judge_is_private(plan, path) || strcmp(path, "/dev/ptmx") == 0 ||
				  strcmp(path, "/dev/console") == 0 ||
				  (act == ACT_READ && strcmp(path, "/dev") == 0);
	}
	return verdict;
}

/* A restricted path below a folder holds the folder in place. */
static const struct node *restricted_below(const struct view *view, const char *path)
{
	for (const struct node *node = view_first_from(view, path);
	     node < view->nodes + view->count && path_within(node->path, path); node++)
		if (node->exists && !node->writable)
			return node;
	return NULL;
}

static bool steers_git(const struct node *node, const char *path)
{
	if (node->repository)
		return git_steers(path + strlen(node->repository->path));
	for (const char *at = node->tree ? path + strlen(node->tree->path) : "";
	     (at = strcasestr(at, "/.git")); at++)
		if (strchr("/", at[strlen("/.git")]))
			return true;
	return false;
}

struct verdict judge_path(const struct plan *plan, const struct view *view, enum act act,
			  const char *path)
{
	const struct node *node = view_find(view, path), *below;
	struct verdict verdict = judge_builtin(plan, view, act, path);

	if (verdict.builtin && !view_overrides_private(node))
		return verdict;
	verdict = (struct verdict){.enforced = node->exists || node->reserved ||
					       !node->parent->writable ||
					       plan->backend == SBX_BACKEND_SEATBELT};
	if (act == ACT_CONNECT) {
		verdict.allowed = node->socket_by;
		verdict.rule = node->denied ? node->read_by : node->socket_by;
		verdict.enforced = !(plan->unenforced & BIT(GUARANTEE_SOCKETS));
		return verdict;
	}
	if (act <= ACT_EXEC) {
		/* A hermetic view has folders of its own on the way to what it shows. */
		verdict.allowed = node->readable ||
				  (node->cover == view->nodes && view_opens_below(view, path));
		verdict.rule = node->read_by;
		verdict.enforced &= !(plan->unenforced & BIT(GUARANTEE_READ));
		return verdict;
	}
	/* A name belongs to its folder: a grant on one file does not let it be removed. */
	if (act == ACT_REMOVE && node->writable && node->parent && strcmp(node->path, path) == 0)
		node = node->parent;
	if (act == ACT_REMOVE && node->writable && (below = restricted_below(view, path)))
		node = below;
	if (node->writable && steers_git(node, path))
		return (struct verdict){.enforced = view->guarded, .rule = &git_protect};
	verdict.allowed = node->writable;
	verdict.rule = node->write_by;
	if (act == ACT_METADATA)
		verdict.enforced &= !(plan->unenforced & BIT(GUARANTEE_METADATA));
	if (node->parent && node->parent->writable)
		verdict.enforced &= !(plan->unenforced & BIT(GUARANTEE_PROTECT));
	return verdict;
}

static bool may(const char *path, int mode)
{
	return faccessat(AT_FDCWD, path, mode, AT_EACCESS) == 0;
}

static bool owns(const struct stat *st)
{
	return geteuid() == 0 || geteuid() == st->st_uid;
}

/* A datagram socket gets EPROTOTYPE from a live server of another type, which sees nothing. */
bool judge_socket_is_live(const char *path)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	bool live;
	int fd;

	if (strlen(path) >= sizeof(address.sun_path))
		return may(path, W_OK);
	memcpy(address.sun_path, path, strlen(path));
	fd = fd_socket(AF_UNIX, SOCK_DGRAM);
	live = connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 ||
	       errno == EPROTOTYPE;
	fd_close(&fd);
	return live;
}

bool judge_host_permits(enum act act, const char *path)
{
	struct stat st, folder_st;
	bool exists = lstat(path, &st) == 0;
	char folder[PATH_MAX];
	struct statvfs fs;

	if (exists == (act == ACT_CREATE || act == ACT_MKDIR) || (!exists && errno != ENOENT))
		return false;
	switch (act) {
	case ACT_READ:
		return may(path, R_OK);
	case ACT_EXEC:
		return S_ISREG(st.st_mode) && may(path, X_OK);
	case ACT_WRITE:
		return may(path, W_OK);
	case ACT_METADATA:
		return owns(&st) && (statvfs(path, &fs) < 0 || !(fs.f_flag & ST_RDONLY));
	case ACT_CONNECT:
		return S_ISSOCK(st.st_mode) && judge_socket_is_live(path);
	default:
		break;
	}
	if (!path_join_into(folder, "/", path) || !path_up(folder) || !may(folder, W_OK | X_OK) ||
	    stat(folder, &folder_st) < 0)
		return false;
	return !exists || !(folder_st.st_mode & S_ISVTX) || owns(&st) || owns(&folder_st);
}
