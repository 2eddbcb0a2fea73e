/* SPDX-License-Identifier: MIT */
/*
 * A build worker: worker [-j THREADS] [-t SECONDS] CONFIG MANIFEST
 *
 * CONFIG is a policy, or a worker's own file with one in it:
 *
 *	execution:
 *	  sandbox: {enabled: true, network_isolation: true, kill_delay: 5}
 *
 * MANIFEST has two lines for each action: "OUTPUTS: INPUTS", and a shell command. An input is the
 * output of an earlier action, or else a file under the current directory.
 *
 *	main.o: main.c greet.h
 *		cc -c main.c
 *
 * Every file is kept in store/ under its SHA-256, and out/ gets a link to each output. Thread N
 * hard-links an action's inputs into work/N/inputs/ and mounts them read-only in work/N/execroot/,
 * where the action sees nothing else but the system's programs. If CONFIG disables the sandbox,
 * they are hard-linked there too, and an action that writes to one corrupts the store.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sbx.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sha256.h"

enum {
	MOST_THREADS = 64,
	BROKEN = 2 /* the exit code if the worker itself fails; a failed action makes it 1 */
};

struct file {
	char *name;
	char digest[SHA256_TEXT];
	bool pending, stored;
	struct file *next;
};

struct action {
	struct file **outputs, **inputs; /* each ends with NULL */
	char *command;
	struct action *next;
};

struct slot {
	pthread_t thread;
	sbx_manager *manager;
	char inputs[PATH_MAX], execroot[PATH_MAX];
};

static char store[PATH_MAX];
static long timeout_seconds = 60;
static bool sandboxed;
static struct file *files;
static struct action *actions;

/* The lock covers these, the files' states and our output. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static struct action *next_action;
static bool any_failed;

static void need(bool done, const char *what)
{
	if (!done)
		err(BROKEN, "%s", what);
}

static void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	need(memory != NULL, "calloc");
	return memory;
}

static char *duplicate(const char *text)
{
	return (char *)memcpy(allocate(strlen(text) + 1, 1), text, strlen(text));
}

static char *join(char *path, const char *folder, const char *name)
{
	if (snprintf(path, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX)
		errx(BROKEN, "%s: the path is too long", name);
	return path;
}

static char *make_parents(char *path)
{
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		need(mkdir(path, 0755) == 0 || errno == EEXIST, path);
		*slash = '/';
	}
	return path;
}

/* Leaves an empty folder, whatever links and modes an action left in it. */
static void reset_folder(int parent, const char *name)
{
	const struct dirent *entry;
	DIR *folder;
	int fd;

	need(mkdirat(parent, name, 0755) == 0 || fchmodat(parent, name, 0755, 0) == 0, name);
	fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	folder = fd < 0 ? NULL : fdopendir(fd);
	if (!folder)
		err(BROKEN, "%s", name);
	while ((entry = readdir(folder))) {
		const char *child = entry->d_name;
		struct stat status;

		if (strcmp(child, ".") == 0 || strcmp(child, "..") == 0)
			continue;
		need(fstatat(fd, child, &status, AT_SYMLINK_NOFOLLOW) == 0, child);
		if (S_ISDIR(status.st_mode))
			reset_folder(fd, child);
		need(unlinkat(fd, child, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0) == 0, child);
	}
	closedir(folder);
}

/* The store gets a copy, so that nobody else holds a name for its file. */
static bool put_in_store(const char *path, struct file *file)
{
	char draft[PATH_MAX], blob[PATH_MAX];
	FILE *from = fopen(path, "re"), *to;
	int fd;

	if (!from)
		return false;
	fd = mkostemp(join(draft, store, ".draft-XXXXXX"), O_CLOEXEC);
	need(fd >= 0 && fchmod(fd, 0555) == 0, draft);
	to = fdopen(fd, "w");
	need(to != NULL, draft);
	sha256_copy(from, to, file->digest);
	need(!ferror(from) && fclose(from) == 0, path);
	need(!ferror(to) && fclose(to) == 0, draft);
	need(link(draft, join(blob, store, file->digest)) == 0 || errno == EEXIST, blob);
	need(unlink(draft) == 0, draft);
	return true;
}

static struct file *declare(const char *name, bool is_output)
{
	struct file *file = files;
	char path[PATH_MAX];

	if (snprintf(path, sizeof(path), "/%s/", name) >= PATH_MAX || strstr(path, "//") ||
	    strstr(path, "/./") || strstr(path, "/../"))
		errx(BROKEN, "%s: expected a plain relative path", name);
	while (file && strcmp(file->name, name) != 0)
		file = file->next;
	if (file && is_output)
		errx(BROKEN, "%s: an output needs a name of its own", name);
	if (file)
		return file;
	file = (struct file *)allocate(1, sizeof(*file));
	file->name = duplicate(name);
	file->pending = is_output;
	file->stored = !is_output;
	file->next = files;
	files = file;
	if (is_output) /* so that a failure does not leave an earlier build's result */
		need(unlink(join(path, "out", name)) == 0 || errno == ENOENT, path);
	else
		need(put_in_store(name, file), name);
	return file;
}

static struct file **declare_all(char *names, bool are_outputs)
{
	struct file **list = (struct file **)allocate(strlen(names) + 1, sizeof(struct file *));
	size_t count = 0;

	for (char *name = strtok(names, " \t\n"); name; name = strtok(NULL, " \t\n"))
		list[count++] = declare(name, are_outputs);
	return list;
}

static void read_manifest(const char *path)
{
	FILE *manifest = fopen(path, "re");
	struct action **last = &actions;
	char *line = NULL;
	size_t size = 0;

	need(manifest != NULL, path);
	while (getline(&line, &size, manifest) > 0) {
		char *colon = strchr(line, ':');
		struct action *action;

		if (line[0] == '#' || line[0] == '\n')
			continue;
		if (!colon)
			errx(BROKEN, "%s: expected OUTPUTS: INPUTS", path);
		*colon = '\0';
		action = *last = (struct action *)allocate(1, sizeof(*action));
		last = &action->next;
		action->inputs = declare_all(colon + 1, false);
		action->outputs = declare_all(line, true);
		if (!action->outputs[0] || getline(&line, &size, manifest) <= 0)
			errx(BROKEN, "%s: an action needs an output and a command", path);
		action->command = duplicate(line);
	}
	need(!ferror(manifest), path);
	free(line);
	fclose(manifest);
}

static int stage(const struct slot *slot, const struct action *action, sbx_spec *spec,
		 sbx_error **error)
{
	char blob[PATH_MAX], input[PATH_MAX], path[PATH_MAX];
	int code = 0;

	reset_folder(AT_FDCWD, slot->inputs);
	reset_folder(AT_FDCWD, slot->execroot);
	for (struct file **file = action->outputs; *file; file++)
		make_parents(join(path, slot->execroot, (*file)->name));
	for (struct file **file = action->inputs; code == 0 && *file; file++) {
		const char *name = (*file)->name;

		make_parents(join(input, slot->inputs, name));
		if (link(join(blob, store, (*file)->digest), input) != 0)
			need(errno == EEXIST, input); /* it is listed twice */
		else if (sandboxed)
			code = sbx_spec_add_mount(spec, input, name, false, error);
		else
			need(link(input, make_parents(join(path, slot->execroot, name))) == 0,
			     path);
	}
	return code;
}

/* Gives the first output that is missing, or NULL. */
static const char *collect(const struct slot *slot, const struct action *action)
{
	char path[PATH_MAX], real[PATH_MAX];
	struct stat status;

	for (struct file **file = action->outputs; *file; file++) {
		join(path, slot->execroot, (*file)->name);
		/* Through a link, the action could have us fetch a file that it cannot see. */
		if (!realpath(path, real) || strcmp(path, real) != 0 || stat(path, &status) != 0 ||
		    !S_ISREG(status.st_mode) || !put_in_store(path, *file))
			return (*file)->name;
	}
	for (struct file **file = action->outputs; *file; file++) {
		make_parents(join(path, "out", (*file)->name));
		need(symlink(join(real, store, (*file)->digest), path) == 0, path);
	}
	return NULL;
}

static void report(const char *name, const sbx_result *result, const char *missing)
{
	const sbx_denial *denial;

	if (sbx_result_outcome(result) == SBX_OUTCOME_TIMEOUT)
		printf("%s: timed out\n", name);
	else if (sbx_result_status(result) != 0)
		printf("%s: failed with status %d\n", name, sbx_result_status(result));
	else if (missing)
		printf("%s: did not make the file %s\n", name, missing);
	else
		printf("%s: built\n", name);
	for (size_t i = 0; (denial = sbx_result_denial(result, i)); i++)
		if (!sbx_denial_routine(denial))
			printf("%s: denied: %s %s\n", name, sbx_op_name(sbx_denial_op(denial)),
			       sbx_denial_target(denial));
	fputs(sbx_result_stdout(result, NULL), stdout);
	fflush(stdout);
}

/* Called with the lock, which it gives up while the action runs. */
static bool perform(const struct slot *slot, const struct action *action)
{
	const char *const argv[] = {"/bin/sh", "-c", action->command, NULL};
	const char *name = action->outputs[0]->name, *missing = NULL;
	sbx_spec *spec = NULL;
	sbx_exec_env *env = NULL;
	sbx_result *result = NULL;
	sbx_error *error = NULL;
	bool built = false;

	/* Actions are taken in order, so some thread already has the one that makes each input. */
	for (struct file **file = action->inputs; *file; file++) {
		while ((*file)->pending)
			pthread_cond_wait(&progress, &lock);
		if (!(*file)->stored) {
			printf("%s: skipped for want of %s\n", name, (*file)->name);
			return false;
		}
	}
	pthread_mutex_unlock(&lock);
	if (!sbx_spec_new(argv, &spec, &error) &&
	    !sbx_spec_set_env(spec, "PATH", "/usr/bin:/bin", &error) &&
	    !sbx_spec_set_timeout(spec, timeout_seconds * 1000, &error) &&
	    !sbx_spec_set_stream(spec, SBX_STDERR, SBX_STREAM_MERGE, &error) &&
	    !stage(slot, action, spec, &error) &&
	    !sbx_transform(slot->manager, spec, &env, &error) && !sbx_run(env, &result, &error) &&
	    sbx_result_status(result) == 0) {
		missing = collect(slot, action);
		built = !missing;
	}
	pthread_mutex_lock(&lock);
	if (result)
		report(name, result, missing);
	else
		printf("%s: could not run: %s\n", name, sbx_error_message(error));
	sbx_error_free(error);
	sbx_result_free(result);
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
	return built;
}

static void *work(void *slot)
{
	pthread_mutex_lock(&lock);
	while (next_action) {
		const struct action *action = next_action;
		bool built;

		next_action = action->next;
		built = perform((const struct slot *)slot, action);
		any_failed |= !built;
		for (struct file **file = action->outputs; *file; file++) {
			(*file)->pending = false;
			(*file)->stored = built;
		}
		pthread_cond_broadcast(&progress);
	}
	pthread_mutex_unlock(&lock);
	return NULL;
}

static void log_step(void *execroot, const char *line)
{
	fprintf(stderr, "%s: %s\n", (const char *)execroot, line);
}

/* Only the configuration turns the sandbox off. A host that cannot give one is an error. */
static sbx_policy *configure(const char *path)
{
	sbx_policy *policy = NULL;
	sbx_manager *manager = NULL;
	sbx_error *error = NULL;
	sbx_backend backend;

	if (sbx_policy_load(path, &policy, &error) || sbx_manager_new(policy, &manager, &error) ||
	    sbx_select(manager, NULL, &backend, &error) ||
	    sbx_policy_set(policy, "env.inherit", "none", &error))
		errx(BROKEN, "%s", sbx_error_message(error));
	sbx_manager_free(manager);
	sandboxed = backend != SBX_BACKEND_NONE;
	if (!sandboxed)
		warnx("the sandbox is disabled, so actions can change the store");
	else if (sbx_policy_set(policy, "hermetic", "true", &error) ||
		 sbx_policy_set(policy, "tmp", "private", &error))
		errx(BROKEN, "%s", sbx_error_message(error));
	return policy;
}

/* A manager has one workspace, so each thread needs its own. */
static void prepare(struct slot *slot, sbx_policy *policy, const char *top, int number)
{
	char name[32], home[PATH_MAX];
	sbx_error *error = NULL;

	snprintf(name, sizeof(name), "work/%d", number);
	join(home, top, name);
	join(slot->inputs, home, "inputs");
	reset_folder(AT_FDCWD, make_parents(join(slot->execroot, home, "execroot")));
	if (sbx_policy_set(policy, "workspace", slot->execroot, &error) ||
	    sbx_manager_new(policy, &slot->manager, &error) ||
	    sbx_manager_set_logger(slot->manager, log_step, slot->execroot, &error))
		errx(BROKEN, "%s", sbx_error_message(error));
}

static long parse_count(const char *text, long most)
{
	char *end;
	long count = strtol(text, &end, 10);

	if (*end || count < 1 || count > most)
		errx(BROKEN, "%s: expected a number from 1 to %ld", text, most);
	return count;
}

int main(int argc, char **argv)
{
	static struct slot slots[MOST_THREADS];
	char top[PATH_MAX];
	sbx_policy *policy;
	long threads = 4;
	int option;

	while ((option = getopt(argc, argv, "j:t:")) == 'j' || option == 't')
		if (option == 'j')
			threads = parse_count(optarg, MOST_THREADS);
		else
			timeout_seconds = parse_count(optarg, 86400);
	if (option != -1 || argc - optind != 2)
		errx(BROKEN, "usage: worker [-j THREADS] [-t SECONDS] CONFIG MANIFEST");

	need(realpath(".", top) != NULL, ".");
	need(mkdir(join(store, top, "store"), 0755) == 0 || errno == EEXIST, store);
	policy = configure(argv[optind]);
	for (int i = 0; i < threads; i++)
		prepare(&slots[i], policy, top, i);
	sbx_policy_free(policy);
	read_manifest(argv[optind + 1]);

	next_action = actions;
	for (int i = 0; i < threads; i++) {
		errno = pthread_create(&slots[i].thread, NULL, work, &slots[i]);
		need(errno == 0, "pthread_create");
	}
	for (int i = 0; i < threads; i++) {
		pthread_join(slots[i].thread, NULL);
		sbx_manager_free(slots[i].manager);
	}
	return any_failed;
}
