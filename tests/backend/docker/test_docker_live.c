/* SPDX-License-Identifier: MIT */
/* Live sandboxes and `ports` on a real engine. Each container serves many checks, to save time. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/container.h"
#include "support/denials.h"
#include "support/live.h"
#include "support/live_sandbox.h"
#include "support/server.h"

#define SERVE "httpd -p 127.0.0.1:"

/* A sanitizer's build of the helper is not static. */
static bool expect_refusal_of_dynamic_helper(void)
{
	if (!strstr(run_command(UNCONFINED, "", ARGV("ldd", built("libexec/sbx-helper"))).out,
		    "libc.so"))
		return false;
	MUST(setenv("SBX_TEST_REFUSALS", "a static Linux program", 1) == 0);
	return true;
}

static sbx_sandbox *start(const char *policy)
{
	sbx_sandbox *box;

	expect_refusal_of_dynamic_helper();
	OK(sbx_sandbox_start(owned_manager(container_policy(policy)), NULL, &box, &err));
	return defer((void (*)(void *))sbx_sandbox_free, box);
}

static const sbx_event *await_listen(sbx_process *process, unsigned int port)
{
	sbx_event *event;
	int rc;

	while ((rc = sbx_process_next_event(process, &event, NULL)) == SBX_EAGAIN)
		ck_assert(readable_within(sbx_process_fd(process), PATIENCE_MS));
	ck_assert(rc == 0 && event);
	ck_assert_uint_eq(sbx_event_port(event), port);
	return defer((void (*)(void *))sbx_event_free, event);
}

static const char *fetch_page(unsigned int port)
{
	const struct sockaddr_in at = {AF_INET, htons((uint16_t)port),
				       .sin_addr = {htonl(INADDR_LOOPBACK)}};
	const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	MUST(connect(fd, (const struct sockaddr *)&at, sizeof(at)) == 0);
	send_text(fd, "GET /page HTTP/1.0\r\n\r\n");
	return read_to_end(fd);
}

static void check_specs(sbx_sandbox *box)
{
	sbx_spec *spec = make_spec(SHELL("pwd; echo $ONE $SANDBOX; cat; echo no >&2; exit 3"));
	sbx_result *result;

	make_dir("sub");
	OK(sbx_spec_set_cwd(spec, "sub", &err));
	OK(sbx_spec_set_env(spec, "ONE", "1", &err));
	OK(sbx_spec_set_input(spec, "fed\n", 4, &err));
	const struct ran ran = run_spec_in(box, spec);

	ck_assert_int_eq(ran.status, 3);
	ck_assert_str_eq(ran.out, "/workspace/sub\n1 docker\nfed\n");
	ck_assert_str_eq(ran.err, "no\n");
	assert_contains(read_file("../log"), scratch("ws/sub"));
	ck_assert_str_eq(run_in(box, SHELL("env | sort")).out,
			 container_script("", "env | sort").out);
	ck_assert_int_eq(run_in(box, ARGV("no-such-program")).status, 127);
	ck_assert_int_eq(sbx_result_signal(run_in(box, SHELL("kill $$")).result), SIGTERM);
	ck_assert_str_eq(run_in(box, SHELL("cat; ls /proc/$$/fd")).out, "0\n1\n2\n");
	ck_assert_int_eq(probe_errno(run_in(box, ARGV("probe", "connect", "/dev/sbx-link"))),
			 ECONNREFUSED);
	only_denial(run_in(box, ARGV("touch", "/workspace/kept/new")).result, SBX_OP_WRITE,
		    scratch("ws/kept/new"));

	spec = owned_spec(ARGV("true"));
	OK(sbx_spec_set_cwd(spec, "../outside", &err));
	FAILS(sbx_run(defer((void (*)(void *))sbx_exec_env_free, env_in(box, spec)), &result, &err),
	      SBX_EPOLICY, "cwd", "cannot see");
	spec = make_spec(SHELL("stty size </dev/tty; echo $TERM"));
	OK(sbx_spec_set_pty(spec, 30, 100, &err));
	ck_assert_str_eq(run_spec_in(box, spec).out, "30 100\r\nxterm\r\n");
}

static void check_files_as_streams(sbx_sandbox *box)
{
	sbx_spec *spec = make_spec(SHELL(
		"cat; chmod 777 /proc/self/fd/0 /proc/self/fd/1; echo more >/proc/self/fd/0"));
	const char *text = run_command(UNCONFINED, "", ARGV("seq", "50000")).out;
	struct stat in, out;

	write_file("../outside/in", text);
	write_file("../outside/out", "0\n");
	OK(sbx_spec_set_stream_fd(spec, SBX_STDIN, open("../outside/in", O_RDONLY | O_CLOEXEC),
				  &err));
	OK(sbx_spec_set_stream_fd(spec, SBX_STDOUT,
				  open("../outside/out", O_WRONLY | O_APPEND | O_CLOEXEC), &err));
	run_spec_in(box, spec);
	ck_assert(strcmp(read_file("../outside/in"), text) == 0);
	ck_assert(strcmp(read_file("../outside/out"), format("0\n%s", text)) == 0);
	MUST(stat("../outside/in", &in) == 0 && stat("../outside/out", &out) == 0);
	ck_assert(!((in.st_mode | out.st_mode) & S_IXUSR));
}

static void check_servers(sbx_sandbox *box)
{
	sbx_process *server = spawn_in(box, make_spec(SHELL(AWAIT_GO "; " SERVE "4000 -f")));
	sbx_process *later = spawn_in(box, make_spec(SHELL(LINGER)));
	unsigned int port;

	write_file("go", "");
	ck_assert_str_eq(sbx_event_grant(await_listen(server, 4000)), "ports=4000");
	OK(sbx_process_cancel(later, &err));
	assert_succeeded(run_in(box, SHELL("echo shared >/tmp/page; " SERVE "3000 -h /tmp")));
	ck_assert_str_eq(run_in(box, SHELL("wget -qO- 127.0.0.1:3000/page")).out, "shared\n");
	OK(sbx_sandbox_host_port(box, 3000, &port, &err));
	assert_contains(fetch_page(port), "shared\n");
	write_file("page", "granted\n");
	OK(sbx_sandbox_grant(box, "ports=0:4000", &err));
	OK(sbx_sandbox_host_port(box, 4000, &port, &err));
	assert_contains(fetch_page(port), "granted\n");
	FAILS(sbx_sandbox_grant(box, "hosts=first.test", &err), SBX_EUNSUPPORTED,
	      "hosts=", "docker");
}

START_TEST(one_container_serves_every_command)
{
	make_dir("kept");
	sbx_sandbox *box = start("protect: [kept]\nports: ['0:3000']\naudit: ../log");
	sbx_spec *spec = make_spec(SHELL("setsid sleep 44 & " LINGER));

	check_specs(box);
	check_files_as_streams(box);
	check_servers(box);
	OK(sbx_spec_set_timeout(spec, 500, &err));
	ck_assert_int_eq(run_spec_in(box, spec).status, 124);
	const char *processes = run_in(box, ARGV("ps")).out;

	assert_lacks(processes, "sleep 44");
	assert_contains(processes, "3000");
	FAILS(sbx_sandbox_grant(box, format("write=%s", scratch("outside")), &err),
	      SBX_EUNSUPPORTED, "write=", "docker");
	ck_assert_uint_eq(strcspn(containers_left(), "\n") + 1, strlen(containers_left()));
	OK(sbx_sandbox_stop(box, &err));
	ck_assert_str_eq(containers_left(), "");
}

START_TEST(limits_cover_the_container_which_ends_with_its_helper)
{
	sbx_sandbox *box = start("limits: {memory: 32M, processes: 16}");
	const char *eight = "for i in 1 2 3 4 5 6 7 8; do " LINGER " & done";
	const struct ran large =
		run_in(box, ARGV("dd", "if=/dev/zero", "of=/dev/null", "bs=128M", "count=1"));

	ck_assert_pstr_eq(sbx_result_limit(large.result), "limits.memory");
	ck_assert_str_eq(
		run_in(box, SHELL("cat /sys/fs/cgroup/pids.max /sys/fs/cgroup/pids/pids.max")).out,
		"19\n");
	assert_succeeded(run_in(box, SHELL(eight)));
	ck_assert_pstr_eq(sbx_result_limit(run_in(box, SHELL(eight)).result), "limits.processes");
	ck_assert_str_ne(containers_left(), "");
	MUST(kill((pid_t)sandbox_number(box, "pid"), SIGKILL) == 0);
	for (int waited = 0; *containers_left() && waited < PATIENCE_MS; waited += 100)
		usleep(100000);
	ck_assert_str_eq(containers_left(), "");
}

START_TEST(a_single_run_publishes_its_port)
{
	const char *taken = strrchr(loopback_server(AF_INET, SOCK_STREAM).address, ':') + 1;
	sbx_result *result;

	FAILS(sbx_run(container_env(format("ports: ['%s:3000']", taken), owned_spec(ARGV("true"))),
		      &result, &err),
	      SBX_ESETUP, "ports", taken);
	write_file("page", "served\n");
	expect_refusal_of_dynamic_helper();
	sbx_process *process =
		container_spawn("ports: ['0:3000']\nlimits: {linger: 0}",
				owned_spec(SHELL(SERVE "3000; " AWAIT_GO "; exit 3")));

	assert_contains(fetch_page(sbx_event_host_port(await_listen(process, 3000))), "served\n");
	write_file("go", "");
	assert_exited(owned_wait(process), 3);
}

START_TEST(a_server_that_is_not_published_brings_its_grant)
{
	sbx_process *process = container_spawn("", owned_spec(SHELL("exec " SERVE "4000 -f")));

	if (expect_refusal_of_dynamic_helper())
		skip("this sbx-helper is not static");
	ck_assert_str_eq(sbx_event_grant(await_listen(process, 4000)), "ports=4000");
}

START_TEST(a_port_can_be_granted_with_the_network_on)
{
	const struct server unused = loopback_server(AF_INET, SOCK_STREAM);
	const char *port = strrchr(unused.address, ':') + 1;
	sbx_sandbox *box = start("network: on");

	write_file("page", "served\n");
	assert_succeeded(run_in(box, SHELL(format(SERVE "%s", port))));
	FAILS(sbx_sandbox_grant(box, format("ports=%s", port), &err), SBX_ESETUP, port);
	MUST(shutdown(unused.fd, SHUT_RDWR) == 0);
	OK(sbx_sandbox_grant(box, format("ports=%s", port), &err));
	assert_contains(fetch_page((unsigned int)strtoul(port, NULL, 10)), "served\n");
}

TEST_MAIN(ONCE(a_port_can_be_granted_with_the_network_on),
	  ONCE(a_server_that_is_not_published_brings_its_grant),
	  ONCE(one_container_serves_every_command),
	  ONCE(limits_cover_the_container_which_ends_with_its_helper),
	  ONCE(a_single_run_publishes_its_port))
