/* SPDX-License-Identifier: MIT */
/* Each fault that the helper can meet while it drives an engine, for which a script stands in. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sweep.h"

enum {
	EXIT_CODE = 3
};

/*
 * The container is a file that holds all that the engine was told, less the names that differ from
 * run to run. Starting it makes a copy.
 */
static const char engine[] =
	"#!/bin/sh\n"
	"case $1 in\n"
	"context) echo \"unix://$HOME/socket\" ;;\n"
	"info) echo '{\"OSType\": \"linux\", \"NCPU\": 1, \"MemoryLimit\": true,"
	" \"SwapLimit\": true, \"SecurityOptions\": [\"name=seccomp\"]}' ;;\n"
	"create) echo \"$@\" | /bin/sed -E -e 's/sbx-[0-9]+-[0-9a-f]+//g'"
	" -e 's|=[^=]*/sbx-[[:alnum:]]{6}/|=|g' \\\n"
	"	- /dev/fd/3 /dev/fd/4 >~/container; /bin/cat ~/warning >&2 ;;\n"
	"start) /bin/cp ~/container ~/started; exit 3 ;;\n"
	"container) [ -e ~/started ] && echo 'exited 3 false ' || echo 'created 0 false ' ;;\n"
	"rm) /bin/rm -f ~/container ;;\n"
	"esac\n";

static sbx_manager *manager;
static bool drops_a_limit;
static const char *intended;

static void run(void)
{
	sbx_error *error = NULL;
	int code;

	account->exempt = true;
	OK(sbx_spec_new(ARGV("true"), &held.spec, &err));
	OK(sbx_transform(manager, held.spec, &held.env, &err));
	account->exempt = false;
	code = sbx_run(held.env, &held.result, &error);
	if (drops_a_limit && code == SBX_EUNSUPPORTED)
		sbx_error_free(error);
	else if (host_note(code, &error, "sbx_run"))
		account->status = sbx_result_status(held.result);
}

static const char *judge(const struct trace *trace)
{
	const char *started = exists("../home/started") ? read_file("../home/started") : NULL;
	const bool is_left = unlink("../home/container") == 0;
	/* Removing it shows that it is empty. */
	const bool is_tidy = rmdir("../runtime") == 0;

	unlink("../home/started");
	if (!is_tidy)
		MUST(rename("../runtime", format("../litter-%d", (int)trace->pids[0])) == 0);
	make_dir("../runtime");
	if (!trace->fault)
		intended = started;
	if (started && (drops_a_limit || strcmp(started, intended) != 0))
		return "the wrong container was started";
	if (!account->code && account->status != (started ? EXIT_CODE : -1))
		return format("the status was %d", account->status);
	if (is_left)
		return "the container was left";
	if (!is_tidy && !(trace->fault && trace->fault->at.call == SYS_unlink))
		return "the masks were left";
	return NULL;
}

static void prepare(const char *warning)
{
	drops_a_limit = *warning;
	write_file("kept", "");
	write_file("secret", "");
	write_file("private/file", "");
	write_file("../home/warning", warning);
	write_file("../bin/docker", engine);
	make_dir("../runtime");
	MUST(chmod("../bin/docker", 0755) == 0);
	MUST(setenv("HOME", scratch("home"), 1) == 0 && setenv("PATH", scratch("bin"), 1) == 0);
	MUST(setenv("XDG_RUNTIME_DIR", scratch("runtime"), 1) == 0);
}

static void use_helper(const char *helper)
{
	manager = owned_manager(
		owned_policy(format("backend: docker\ndeny: [secret, private]\nprotect: [kept]\n"
				    "env: {set: {A_VALUE: its-text}}\nlinux.helper: %s\n",
				    built(helper))));
	owned_transform(manager, owned_spec(ARGV("true")));
}

static void sweep_helpers(void)
{
	const struct subject subject = {.act = run, .judge = judge};

	use_helper("libexec/sbx-helper");
	sweep(&subject, SYSTEM_CALLS);
	use_helper("tests/faults/sbx-helper");
	sweep(&subject, ALLOCATIONS);
}

START_TEST(the_container_is_as_intended_and_is_removed)
{
	prepare("");
	sweep_helpers();
	assert_contains(intended, "--network=none");
	assert_contains(intended, "A_VALUE=its-text");
	assert_contains(intended, "SCMP_ACT_ERRNO");
}
END_TEST

START_TEST(a_dropped_limit_is_never_overlooked)
{
	prepare("WARNING: Limitation discarded.\n");
	sweep_helpers();
}
END_TEST

TEST_MAIN(ONCE(the_container_is_as_intended_and_is_removed),
	  ONCE(a_dropped_limit_is_never_overlooked))
