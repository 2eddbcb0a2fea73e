/* SPDX-License-Identifier: MIT */
#include "resident.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	STEP_MS = 20
};

static const char *status_of(pid_t pid, const char *label)
{
	const char *text = read_file(format("/proc/%d/status", pid));
	const char *at = text ? strstr(text, label) : NULL;

	return at ? at + strlen(label) : "";
}

static void add_children(struct family *family, pid_t parent, size_t depth)
{
	const char *list = read_file(format("/proc/%d/task/%d/children", parent, parent));
	char *rest = format("%s", list ? list : "");

	for (pid_t pid; (pid = (pid_t)strtol(rest, &rest, 10)) > 0;) {
		/* A helper that has been used is reaped at the next launch. */
		if (*status_of(pid, "State:\t") == 'Z')
			continue;
		ck_assert_uint_lt(family->count, COUNT(family->pids));
		family->pids[family->count++] = pid;
		family->depth = depth > family->depth ? depth : family->depth;
		family->asleep &= *status_of(pid, "State:\t") == 'S';
		family->switches += strtol(status_of(pid, "\nvoluntary_ctxt_switches:"), NULL, 10);
		add_children(family, pid, depth + 1);
	}
}

struct family family_of(pid_t ancestor)
{
	struct family family = {.asleep = true};

	add_children(&family, ancestor, 1);
	return family;
}

bool family_has(const struct family *family, pid_t pid)
{
	for (size_t i = 0; i < family->count; i++)
		if (family->pids[i] == pid)
			return true;
	return false;
}

void await_gone(const struct family *family)
{
	for (size_t i = 0, waited = 0; i < family->count; waited += STEP_MS) {
		ck_assert_msg(waited < PATIENCE_MS, "process %d lives on", family->pids[i]);
		if (strchr("ZX", *status_of(family->pids[i], "State:\t")))
			i++;
		else
			usleep(STEP_MS * 1000);
	}
}

sbx_manager *make_resident(const char *policy)
{
	return make_manager(format("linux: {resident: true}\n%s", policy));
}

int watch_mounts(void)
{
	return open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
}

bool mounts_changed(int watch)
{
	return poll(&(struct pollfd){watch, POLLPRI, 0}, 1, 0) > 0;
}

long shared_folder_stamp(void)
{
	struct stat status;

	MUST(stat("/var/tmp", &status) == 0);
	return status.st_ctim.tv_sec ^ status.st_ctim.tv_nsec;
}

struct family warm_up(sbx_manager *manager)
{
	const int watch = watch_mounts();
	long stamp = shared_folder_stamp();
	struct family before = {0}, now;

	assert_exited(run_script(manager, ":"), 0);
	for (int waited = 0;; waited += STEP_MS, before = now) {
		now = family_of(getpid());
		if (now.count && now.asleep && before.asleep && now.count == before.count &&
		    now.switches == before.switches)
			break;
		ck_assert_msg(waited < PATIENCE_MS, "the helper readied nothing");
		if (!now.count && (mounts_changed(watch) || shared_folder_stamp() != stamp)) {
			stamp = shared_folder_stamp();
			assert_exited(run_script(manager, ":"), 0);
		}
		usleep(STEP_MS * 1000);
	}
	close(watch);
	return now;
}

static void release_manager(void *manager)
{
	sbx_manager_free(manager);
}

sbx_manager *warm_resident(const char *policy)
{
	sbx_manager *manager = defer(release_manager, make_resident(policy));

	warm_up(manager);
	return manager;
}

const sbx_result *run_spec(sbx_manager *manager, const sbx_spec *spec)
{
	const sbx_result *result;
	sbx_exec_env *env = NULL;

	OK(sbx_transform(manager, spec, &env, &err));
	result = run_env(VIA_RUN, env).result;
	sbx_exec_env_free(env);
	return result;
}

const sbx_result *run_script(sbx_manager *manager, const char *script)
{
	return run_spec(manager, owned_spec(SHELL(script)));
}
