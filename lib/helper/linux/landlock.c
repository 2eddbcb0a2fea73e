/* Landlock. The constants are ours, since distributions' headers lag far behind their kernels. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helper/linux/linux.h"
#include "helper/linux/mount_api.h"
#include "util/array.h"
#include "util/fd.h"
#include "util/path.h"

enum {
	CALL_CREATE = 444,
	CALL_ADD_RULE,
	CALL_RESTRICT
};

enum {
	EXECUTE = 1 << 0,
	WRITE_FILE = 1 << 1,
	READ_FILE = 1 << 2,
	READ_DIR = 1 << 3,
	MAKE_CHAR = 1 << 6,
	MAKE_BLOCK = 1 << 11,
	REFER = 1 << 13,
	TRUNCATE = 1 << 14,
	IOCTL_DEV = 1 << 15,
	RESOLVE_UNIX = 1 << 16,

	READING = EXECUTE | READ_FILE | READ_DIR,
	WRITING = (IOCTL_DEV - 1) & ~(READING | MAKE_CHAR | MAKE_BLOCK),
	DEVICE = READ_FILE | WRITE_FILE | TRUNCATE | IOCTL_DEV,
	ON_FILES = EXECUTE | DEVICE | RESOLVE_UNIX,
};

enum {
	ABI_SCOPES = 6,
	ABI_NEWEST = 9,
	SCOPE_SOCKETS_AND_SIGNALS = 3
};

struct ruleset {
	int fd;
	uint64_t handled;
};

static uint64_t rights_of(int64_t abi)
{
	static const uint64_t next_right[ABI_NEWEST + 1] = {
		1,
		REFER,
		TRUNCATE,
		IOCTL_DEV,
		IOCTL_DEV,
		RESOLVE_UNIX,
		RESOLVE_UNIX,
		RESOLVE_UNIX,
		RESOLVE_UNIX,
		RESOLVE_UNIX << 1,
	};

	return next_right[abi < ABI_NEWEST ? abi : ABI_NEWEST] - 1;
}

static int create(int64_t abi, uint64_t handled)
{
	const uint64_t attr[] = {handled, 0, abi >= ABI_SCOPES ? SCOPE_SOCKETS_AND_SIGNALS : 0};

	return (int)syscall(CALL_CREATE, attr, sizeof(attr), 0);
}

int landlock_find_abi(int64_t most)
{
	int64_t abi = syscall(CALL_CREATE, NULL, 0, 1);

	/* Some kernels report an ABI and reject a part of it. */
	for (abi = abi < most ? abi : most; abi > 0; abi--) {
		int fd = create(abi, rights_of(abi));

		if (fd >= 0) {
			close(fd);
			return (int)abi;
		}
	}
	return 0;
}

bool landlock_scopes_signals(const struct plan *plan)
{
	return plan->landlock_abi >= ABI_SCOPES;
}

static bool allow_fd(const struct ruleset *ruleset, int fd, uint64_t rights)
{
	struct __attribute__((packed)) {
		uint64_t rights;
		int32_t fd;
	} rule = {rights & ruleset->handled, fd};
	struct stat st;

	if (fstat(fd, &st) < 0)
		return false;
	if (!S_ISDIR(st.st_mode))
		rule.rights &= ON_FILES;
	return !rule.rights || syscall(CALL_ADD_RULE, ruleset->fd, 1, &rule, 0) == 0;
}

/* A path that is not there needs no grant. */
static bool allow_path(const struct ruleset *ruleset, const char *path, uint64_t rights)
{
	int fd;
	bool ok;

	if (!(rights & ruleset->handled))
		return true;
	fd = open_exact(path);
	ok = fd >= 0 ? allow_fd(ruleset, fd, rights) : errno == ENOENT || errno == EACCES;
	fd_close(&fd);
	return ok;
}

/* So that /dev/stdout opens again whatever the host gave, for no more than it was given. */
static void allow_streams(const struct ruleset *ruleset)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		int flags = fcntl(fd, F_GETFL), mode = flags & O_ACCMODE;
		struct stat st;

		if (flags < 0 || (flags & O_PATH) || fstat(fd, &st) < 0 || S_ISDIR(st.st_mode))
			continue;
		/* This fails for a pipe or a socket, which need no grant. */
		allow_fd(ruleset, fd,
			 (mode != O_WRONLY ? READ_FILE : 0) | IOCTL_DEV |
				 (mode != O_RDONLY ? WRITE_FILE | TRUNCATE : 0));
	}
}

static bool allow_builtin(const struct ruleset *ruleset, bool namespaces)
{
	static const struct {
		const char *path;
		uint64_t rights;
	} private[] = {
		{"/dev", DEVICE | READ_DIR},
		{"/dev/shm", READING | WRITING},
		{"/dev/mqueue", READING | WRITING},
		{"/proc", READING | WRITE_FILE | TRUNCATE},
	};
	char path[32];
	bool ok = true;

	for (size_t i = 0; ok && namespaces && i < ARRAY_SIZE(private); i++)
		ok = allow_path(ruleset, private[i].path, private[i].rights);
	for (const char *const *name = rule_devices; ok && !namespaces && *name; name++) {
		snprintf(path, sizeof(path), "/dev/%s", *name);
		ok = allow_path(ruleset, path, DEVICE);
	}
	return ok;
}

static int add_rules(const struct run *run, const struct ruleset *ruleset, sbx_error **err)
{
	if (!allow_builtin(ruleset, run->plan.namespaces))
		return error_errno(err, SBX_ESETUP, "Landlock refuses a rule for /dev or /proc");
	allow_streams(ruleset);
	for (size_t i = 0; i < run->view.count; i++) {
		const struct node *node = &run->view.nodes[i];
		uint64_t rights = (node->readable ? READING : 0) | (node->writable ? WRITING : 0) |
				  (node->socket_by ? RESOLVE_UNIX : 0);

		if (node->exists && !allow_path(ruleset, node->path, rights))
			return error_errno(err, SBX_ESETUP, "Landlock refuses a rule for %s",
					   node->path);
	}
	return 0;
}

int landlock_enforce(const struct run *run, sbx_error **err)
{
	struct ruleset ruleset;
	int rc;

	if (run->plan.landlock_abi <= 0)
		return 0;
	ruleset.handled = rights_of(run->plan.landlock_abi);
	/* Where all may be read, leaving reads unhandled spares each open() a walk to the root. */
	if (run->view.nodes[0].readable)
		ruleset.handled &= ~(uint64_t)READING;
	ruleset.fd = create(run->plan.landlock_abi, ruleset.handled);
	if (ruleset.fd < 0)
		return error_errno(err, SBX_ESETUP, "cannot create a Landlock ruleset");
	rc = add_rules(run, &ruleset, err);
	if (rc == 0 && syscall(CALL_RESTRICT, ruleset.fd, 0) < 0)
		rc = error_errno(err, SBX_ESETUP, "cannot enforce the Landlock ruleset");
	fd_close(&ruleset.fd);
	return rc;
}
