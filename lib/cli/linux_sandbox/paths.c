/* From -W, -w, -e, -M and -h to the policy's paths. In here the root is spelled "". */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/linux_sandbox/linux_sandbox.h"
#include "cli/linux_sandbox/mount_table.h"

struct layout {
	sbx_policy *policy;
	struct place table;
	bool hermetic;
	char root[PATH_MAX]; /* of -h */
	char working_dir[PATH_MAX];
};

static const char *spelled(const char *path)
{
	return *path ? path : "/";
}

static _Noreturn void fail_on(char flag, const char *path, int error)
{
	cli_fail(SBX_EINVAL, "-%c %s: %s", flag, spelled(path), strerror(error));
}

/* Asks the host only about "..", whose meaning depends on links. */
static void tidy(char flag, const char *path, char *out)
{
	char *end = out;

	if (strlen(path) >= PATH_MAX)
		fail_on(flag, path, ENAMETOOLONG);
	for (const char *at = path; *(at += strspn(at, "/"));) {
		const size_t length = strcspn(at, "/");

		if (length == 2 && at[0] == '.' && at[1] == '.') {
			if (!realpath(path, out))
				fail_on(flag, path, errno);
			end = out[1] ? out + strlen(out) : out;
			break;
		}
		if (length > 1 || at[0] != '.') {
			*end++ = '/';
			end = (char *)memcpy(end, at, length) + length;
		}
		at += length;
	}
	*end = '\0';
}

/* The rest of path, or NULL if it is neither folder nor below it. */
static const char *within(const char *path, const char *folder)
{
	const char *rest = text_after(path, folder);

	return rest && (!*rest || *rest == '/') ? rest : NULL;
}

static void need_on_host(char flag, const char *path, const char *host)
{
	if (access(spelled(host), F_OK) < 0)
		fail_on(flag, path, errno);
}

/* The library would make or skip a missing path, where Bazel fails. */
static void need(struct layout *l, char flag, const char *path, struct lookup *seen)
{
	table_look_up(&l->table, path, seen);
	if (!seen->mount || !seen->mount->tmpfs)
		need_on_host(flag, path, seen->host);
	else if (seen->mount != seen->place)
		fail_on(flag, path, ENOENT);
}

/* The sandbox has its own /dev and /proc, to which only devices can be added. */
static bool take_own(struct layout *l, char flag, const char *path)
{
	static const char *const present[] = {"/pts",	"/ptmx",   "/mqueue", "/fd",
					      "/stdin", "/stdout", "/stderr", NULL};
	const char *device = within(path, "/dev");

	if ((!device && !within(path, "/proc")) || within(path, "/dev/shm"))
		return false;
	need_on_host(flag, path, path);
	for (const char *const *name = present; device && *name; name++)
		if (within(device, *name))
			return true;
	if (device && *device)
		CALL(sbx_policy_set, l->policy, "devices", path);
	return true;
}

static void add_root_entries(struct layout *l)
{
	DIR *dir = opendir(spelled(l->root));
	const struct dirent *entry;
	char path[PATH_MAX];
	struct stat st;

	if (!dir)
		fail_on('h', l->root, errno);
	table_mount(&l->table, NULL, "/tmp", NULL);
	while ((errno = 0, entry = readdir(dir))) {
		const char *name = entry->d_name;

		if (!strcmp(name, ".") || !strcmp(name, "..") || !strcmp(name, "dev") ||
		    !strcmp(name, "proc"))
			continue;
		if (snprintf(path, sizeof(path), "%s/%s", l->root, name) >= (int)sizeof(path))
			fail_on('h', l->root, ENAMETOOLONG);
		if (lstat(path, &st) < 0)
			fail_on('h', path, errno);
		/* A mount would follow a link on the host, and so out of the root. */
		if (!S_ISLNK(st.st_mode))
			table_mount(&l->table, path, path + strlen(l->root), NULL)->writable = true;
	}
	if (errno)
		fail_on('h', l->root, errno);
	closedir(dir);
}

static void add_tmpfs(struct layout *l, const char *given)
{
	char path[PATH_MAX];
	struct lookup seen;

	tidy('e', given, path);
	const char *inside = within(path, l->root);
	if (inside && within(l->working_dir, path))
		cli_fail(SBX_EINVAL, "-e %s would hide the working directory %s", given,
			 spelled(l->working_dir));
	/* /dev/shm is private and empty as it is. */
	if (!inside || strcmp(inside, "/dev/shm") == 0) {
		need_on_host('e', path, path);
		return;
	}
	need(l, 'e', inside, &seen);
	table_mount(&l->table, NULL, inside, NULL);
}

/* The library checks only the mounts that it is told of. */
static void check_hidden(void *context, const char *target, const struct place *mount)
{
	(void)context;
	(void)target;
	if (mount->source)
		need_on_host('M', mount->source, mount->source);
}

static void add_mount(struct layout *l, const char *given_source, const char *given_target)
{
	char source[PATH_MAX], target[PATH_MAX];
	struct lookup from, onto;

	tidy('M', given_source, source);
	tidy('m', given_target, target);
	if (strcmp(source, target) == 0 &&
	    (take_own(l, 'M', source) || !strcmp(source, "/dev/shm") || (!*source && !l->hermetic)))
		return;
	if (!*target)
		cli_fail(SBX_EINVAL, "-M %s: nothing can be mounted on /", given_source);
	if (l->hermetic)
		table_look_up(&l->table, target, &onto);
	else
		need(l, strcmp(source, target) ? 'm' : 'M', target, &onto);
	if (onto.place)
		table_visit(onto.place, check_hidden, NULL);
	/* Under -h the targets are inside the root, so no source is seen through them. */
	table_look_up(l->hermetic ? &(struct place){0} : &l->table, source, &from);
	if (from.mount && from.mount->tmpfs)
		cli_fail(SBX_EINVAL, "-M %s lies in a tmpfs of -e", given_source);
	table_mount(&l->table, from.host, target, from.place);
}

/* path is as the command sees it. */
static void make_writable(struct layout *l, char flag, const char *path)
{
	struct lookup seen;

	need(l, flag, path, &seen);
	if (!seen.mount && !l->hermetic)
		CALL(sbx_policy_set, l->policy, "write", spelled(path));
	if (!seen.mount || seen.mount->writable)
		return;
	struct place *place = table_reach(&l->table, path);
	if (place != seen.mount)
		place->source = cli_need(strdup(seen.host));
	place->writable = true;
}

static void add_writable(struct layout *l, const char *given)
{
	char path[PATH_MAX];
	struct lookup seen;

	tidy('w', given, path);
	if (take_own(l, 'w', path))
		return;
	const char *inside = within(path, l->root);
	table_look_up(&l->table, path, &seen);
	/* Of the paths outside the root of -h, only what -M has brought in is there to write. */
	if (inside || (seen.mount && !seen.mount->writable))
		make_writable(l, 'w', inside ? inside : path);
	else
		need_on_host('w', path, path);
}

static char *put_escaped(char *out, const char *path)
{
	for (; *path; *out++ = *path++)
		if (*path == ':' || *path == '\\')
			*out++ = '\\';
	return out;
}

static void state_mount(void *policy, const char *target, const struct place *mount)
{
	char text[4 * PATH_MAX + sizeof("::rw")], *end;

	if (mount->tmpfs) {
		CALL(sbx_policy_set, policy, "tmpfs", target);
		return;
	}
	end = put_escaped(text, spelled(mount->source));
	*end++ = ':';
	memcpy(put_escaped(end, target), mount->writable ? ":rw" : ":ro", sizeof(":rw"));
	CALL(sbx_policy_set, policy, "mounts", text);
}

char *bazel_lay_out(const struct bazel_args *args, sbx_policy *policy)
{
	struct layout l = {.policy = policy, .hermetic = args->root != NULL};
	char current[PATH_MAX];

	if (!args->working_dir && !getcwd(current, sizeof(current)))
		cli_fail(SBX_EINVAL, "cannot find the current directory: %s", strerror(errno));
	tidy('W', args->working_dir ? args->working_dir : current, l.working_dir);
	if (args->root) {
		tidy('h', args->root, l.root);
		add_root_entries(&l);
	}
	const char *cwd = within(l.working_dir, l.root);
	if (!cwd)
		cli_fail(SBX_EINVAL, "the working directory %s is not inside -h %s",
			 spelled(l.working_dir), args->root);
	for (size_t i = 0; i < args->tmpfs.count; i++)
		add_tmpfs(&l, args->tmpfs.items[i]);
	for (size_t i = 0; i < args->sources.count; i++)
		add_mount(&l, args->sources.items[i], args->targets.items[i]);
	for (size_t i = 0; i < args->writable.count; i++)
		add_writable(&l, args->writable.items[i]);
	make_writable(&l, 'W', cwd);
	table_visit(&l.table, state_mount, policy);
	table_clear(&l.table);
	return text_format("%s", spelled(cwd));
}
