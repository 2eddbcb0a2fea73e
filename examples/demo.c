/* SPDX-License-Identifier: MIT */
/*
 * `make demo`: builds and runs a small project in a scratch workspace under the default policy,
 * then tries a write outside it and a connection to the host's loopback. Each attempt is judged
 * by its effect, and repeated unconfined to show that only the sandbox stood in its way. Last, a
 * command deletes the source file, and undoing its change set brings that back.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <arpa/inet.h>
#include <fcntl.h>
#include <ftw.h>
#include <sbx.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define OUTSIDE_FILE "../outside/note.txt"

static const char project_makefile[] = "hello: hello.c\n\tcc -o hello hello.c\n";
static const char project_source[] = "#include <stdio.h>\n"
				     "int main(void) { puts(\"Hello from the sandbox\"); }\n";

struct demo {
	sbx_manager *confined;
	sbx_manager *unconfined;
	sbx_manager *recording;
	int server;
	int port;
};

static bool write_file(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");
	bool written;

	if (!file)
		return false;
	written = fputs(text, file) >= 0;
	return fclose(file) == 0 && written;
}

static bool file_holds(const char *path, const char *text)
{
	FILE *file = fopen(path, "r");
	char found[256] = "";
	size_t length;

	if (!file)
		return false;
	length = fread(found, 1, sizeof(found) - 1, file);
	fclose(file);
	return length == strlen(text) && strcmp(found, text) == 0;
}

/* Leaves the workspace as the current directory, which the default policy makes writable. */
static bool make_project(const char *scratch)
{
	return chdir(scratch) == 0 && mkdir("outside", 0700) == 0 &&
	       mkdir("workspace", 0700) == 0 && chdir("workspace") == 0 &&
	       write_file("Makefile", project_makefile) && write_file("hello.c", project_source);
}

static bool start_server(struct demo *demo)
{
	struct sockaddr_in address;
	socklen_t length = sizeof(address);

	memset(&address, 0, sizeof(address));
	address.sin_family = AF_INET;
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	demo->server = socket(AF_INET, SOCK_STREAM, 0);
	if (demo->server < 0 || fcntl(demo->server, F_SETFL, O_NONBLOCK) ||
	    fcntl(demo->server, F_SETFD, FD_CLOEXEC) ||
	    bind(demo->server, (struct sockaddr *)&address, length) || listen(demo->server, 1) ||
	    getsockname(demo->server, (struct sockaddr *)&address, &length))
		return false;
	demo->port = ntohs(address.sin_port);
	return true;
}

static bool report(sbx_error *err)
{
	fprintf(stderr, "demo: %s\n", sbx_error_message(err));
	sbx_error_free(err);
	return false;
}

static bool make_manager(const char *policy_text, sbx_manager **manager)
{
	sbx_policy *policy = NULL;
	sbx_error *err = NULL;
	bool failed;

	failed = sbx_policy_parse(policy_text, &policy, &err) ||
		 sbx_manager_new(policy, manager, &err);
	sbx_policy_free(policy);
	return !failed || report(err);
}

/* NULL if the script could not be started. */
static sbx_result *run(sbx_manager *manager, const char *script)
{
	const char *const argv[] = {"bash", "-c", script, NULL};
	sbx_spec *spec = NULL;
	sbx_exec_env *env = NULL;
	sbx_result *result = NULL;
	sbx_error *err = NULL;

	if (sbx_spec_new(argv, &spec, &err) || sbx_spec_set_timeout(spec, 60000, &err) ||
	    sbx_spec_set_stream(spec, SBX_STDERR, SBX_STREAM_MERGE, &err) ||
	    sbx_transform(manager, spec, &env, &err) || sbx_run(env, &result, &err))
		report(err);
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
	return result;
}

/* Runs a script confined and prints what happened. Returns its status, or -1. */
static int show(sbx_manager *manager, const char *title, const char *script)
{
	const sbx_denial *denial;
	sbx_change_kind kind;
	const char *path;
	sbx_result *result;
	int status;

	printf("\n# %s\n$ %s\n", title, script);
	fflush(stdout);
	result = run(manager, script);
	if (!result)
		return -1;
	status = sbx_result_status(result);
	printf("%s[%s] exit %d\n", sbx_result_stdout(result, NULL),
	       sbx_backend_name(sbx_result_backend(result)), status);
	for (size_t i = 0; (denial = sbx_result_denial(result, i)); i++) {
		printf("[denied] %s %s\n", sbx_op_name(sbx_denial_op(denial)),
		       sbx_denial_target(denial));
		if (sbx_denial_grant(denial))
			printf("[to allow it] %s\n", sbx_denial_grant(denial));
	}
	for (size_t i = 0; (path = sbx_result_change(result, i, &kind)); i++)
		printf("[%s] %s\n", sbx_change_kind_name(kind), path);
	sbx_result_free(result);
	return status;
}

static bool verdict(bool good, const char *claim)
{
	printf("%s: %s\n", good ? "OK" : "FAILED", claim);
	return good;
}

static bool file_appeared(const struct demo *demo)
{
	(void)demo;
	return access(OUTSIDE_FILE, F_OK) == 0;
}

static bool server_was_reached(const struct demo *demo)
{
	int client = accept(demo->server, NULL, NULL);

	if (client >= 0)
		close(client);
	return client >= 0;
}

static bool show_refusal(const struct demo *demo, const char *title, const char *script,
			 bool (*took_effect)(const struct demo *))
{
	int status = show(demo->confined, title, script);

	if (!verdict(status > 0 && !took_effect(demo), "refused, and nothing reached the host"))
		return false;
	sbx_result_free(run(demo->unconfined, script));
	return verdict(took_effect(demo), "the same command gets through without the sandbox");
}

/* The two calls are those that `sbx changes undo` makes. */
static bool show_undo(const struct demo *demo)
{
	int status =
		show(demo->recording, "Delete a source file under changes: record", "rm hello.c");
	sbx_changes *changes = NULL;
	sbx_error *err = NULL;
	bool failed;

	if (!verdict(status == 0 && access("hello.c", F_OK) != 0, "hello.c is gone"))
		return false;
	puts("$ sbx changes undo");
	failed = sbx_changes_open(demo->recording, NULL, &changes, &err) ||
		 sbx_changes_undo(changes, NULL, 0, NULL, &err);
	sbx_changes_free(changes);
	if (failed)
		return report(err);
	return verdict(file_holds("hello.c", project_source), "hello.c is back, byte for byte");
}

static bool show_all(const struct demo *demo)
{
	int status =
		show(demo->confined, "Build and run a project in the workspace", "make && ./hello");
	char connect[64];

	snprintf(connect, sizeof(connect), "echo hello >/dev/tcp/127.0.0.1/%d", demo->port);
	return verdict(status == 0 && access("hello", X_OK) == 0, "it was built, and it ran") &&
	       show_refusal(demo, "Write outside the workspace", "echo hello >" OUTSIDE_FILE,
			    file_appeared) &&
	       show_refusal(demo, "Connect to the demo's server on the host's loopback", connect,
			    server_was_reached) &&
	       show_undo(demo);
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
	(void)info;
	(void)type;
	(void)place;
	return remove(path);
}

int main(void)
{
	/* The default policy makes /tmp and $TMPDIR writable, so "outside" must be in neither. */
	char scratch[] = "/var/tmp/sbx-demo-XXXXXX";
	struct demo demo = {NULL, NULL, NULL, -1, 0};
	bool good = false;

	unsetenv("TMPDIR");
	/* The project's make is no part of the one that started the demo. */
	unsetenv("MAKEFLAGS");
	unsetenv("MAKELEVEL");
	if (!mkdtemp(scratch)) {
		perror("demo: create a folder in /var/tmp");
		return EXIT_FAILURE;
	}
	/* Caches and change sets go with the scratch folder. */
	if (setenv("XDG_STATE_HOME", scratch, 1) == 0 && make_project(scratch) &&
	    start_server(&demo)) {
		printf("Workspace: %s/workspace\n", scratch);
		good = make_manager("mode: workspace-write", &demo.confined) &&
		       make_manager("mode: danger-full-access", &demo.unconfined) &&
		       make_manager("changes: record", &demo.recording) && show_all(&demo);
	} else {
		perror("demo: set up");
	}

	sbx_manager_free(demo.confined);
	sbx_manager_free(demo.unconfined);
	sbx_manager_free(demo.recording);
	if (demo.server >= 0)
		close(demo.server);
	nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
