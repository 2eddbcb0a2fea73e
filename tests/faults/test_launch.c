/* SPDX-License-Identifier: MIT */
/* Each fault that a launch can meet, in the library and in every process of the helper. */
#include <sys/socket.h>

#include "launch.h"
#include "support/home.h"
#include "support/server.h"

static void sweep_launch(struct launch launch, int more_kinds)
{
	struct subject subject;

	launch_prepare(&launch);
	/* The helper that is shipped, and then the same objects with the test's allocator. */
	subject = launch_subject(built("libexec/sbx-helper"));
	sweep(&subject, SYSTEM_CALLS | more_kinds);
	subject = launch_subject(built("tests/faults/sbx-helper"));
	sweep(&subject, ALLOCATIONS);
}

START_TEST(from_the_policy_on)
{
	sweep_launch((struct launch){ISOLATED, "", BY_RUN, .is_cold = true}, KILLS);
}
END_TEST

START_TEST(without_namespaces)
{
	sweep_launch(
		(struct launch){ISOLATED | RESERVING, NO_NAMESPACES, BY_SPAWN, .is_cold = false},
		KILLS);
}
END_TEST

START_TEST(resident)
{
	/* Cold, since the helper only ends with its manager. */
	sweep_launch((struct launch){ISOLATED, RESIDENT, BY_SPAWN, .is_cold = true,
				     .spares_manager = true},
		     KILLS);
}
END_TEST

START_TEST(exported)
{
	sweep_launch((struct launch){ISOLATED | COMMITTING | RESERVING, AUDITED, BY_EXPORT,
				     .is_cold = false},
		     0);
}
END_TEST

START_TEST(with_mounts_and_a_terminal)
{
	sweep_launch((struct launch){ISOLATED | MOUNTED, AUDITED, BY_TERMINAL, .is_cold = false},
		     0);
}
END_TEST

START_TEST(with_a_proxy)
{
	const char *port = strchr(loopback_server(AF_INET, SOCK_STREAM).address, ':');

	sweep_launch((struct launch){ISOLATED, format("hosts: ['127.0.0.1%s']", port), BY_RUN,
				     .is_cold = false},
		     0);
}
END_TEST

START_TEST(with_caches)
{
	set_home("home");
	write_file("../home/.cache/tool/entry", "");
	write_file("../home/.cargo/registry/entry", "");
	sweep_launch((struct launch){ISOLATED, "", BY_RUN, .is_cold = true}, 0);
}
END_TEST

START_TEST(under_ulimit)
{
	sweep_launch((struct launch){0, ULIMIT AUDITED, BY_RUN, .is_cold = false}, KILLS);
}
END_TEST

START_TEST(with_a_timeout)
{
	sweep_launch((struct launch){LITTLE_TIME, ULIMIT, BY_RUN, .is_cold = false}, 0);
}
END_TEST

START_TEST(with_a_process_limit)
{
	sweep_launch((struct launch){FEW_PROCESSES, "", BY_RUN, .is_cold = false}, 0);
}
END_TEST

START_TEST(with_a_memory_limit)
{
	sweep_launch((struct launch){LITTLE_MEMORY, "", BY_RUN, .is_cold = false}, 0);
}
END_TEST

/* Only the first run would sweep the caches, and that would renumber its processes. */
#define LIVE AUDITED "caches: none\n"

static const struct launch in_private = {ISOLATED, LIVE, BY_RUN, .place = IN_PRIVATE_SANDBOX};
static const struct launch in_named = {ISOLATED | RESERVING, LIVE NO_NAMESPACES, BY_SPAWN,
				       .place = IN_NAMED_SANDBOX};

START_TEST(in_a_private_sandbox)
{
	sweep_launch(in_private, KILLS);
}
END_TEST

START_TEST(in_a_named_sandbox)
{
	sweep_launch(in_named, KILLS);
}
END_TEST

static void sweep_kills(struct launch launch, const char *process)
{
	launch.is_forked = true;
	launch_prepare(&launch);
	struct subject subject = launch_subject(built("libexec/sbx-helper"));

	subject.only = process;
	sweep(&subject, KILLS);
}

START_TEST(with_a_host_that_is_killed)
{
	sweep_kills(in_private, "host.1");
}
END_TEST

/* The host's first child is the helper. */
START_TEST(with_a_client_that_is_killed)
{
	sweep_kills(in_named, "host.2");
}
END_TEST

TEST_MAIN(ONCE(in_a_private_sandbox), ONCE(in_a_named_sandbox), ONCE(with_a_host_that_is_killed),
	  ONCE(with_a_client_that_is_killed), ONCE(from_the_policy_on), ONCE(without_namespaces),
	  ONCE(resident), ONCE(exported), ONCE(with_mounts_and_a_terminal), ONCE(with_a_proxy),
	  ONCE(with_caches), ONCE(under_ulimit), ONCE(with_a_timeout), ONCE(with_a_process_limit),
	  ONCE(with_a_memory_limit))
