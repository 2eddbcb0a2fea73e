/* SPDX-License-Identifier: MIT */
/* Finding a container engine, and what is asked of it. A script stands in for its program. */
#include <stdlib.h>
#include <sys/stat.h>

#include "support/denials.h"

#define INFO(more)                                                                                 \
	"echo '{\"OSType\": \"linux\", \"NCPU\": 1, \"SwapLimit\": true, "                         \
	"\"SecurityOptions\": [\"name=seccomp\"]" more "}'"
#define CAPABLE INFO(", \"MemoryLimit\": true, \"CpuCfsQuota\": true, \"PidsLimit\": true")

/* Notes each use in "outside/uses", and runs the shell's words for `info`. */
static void install_engine(const char *folder, const char *context, const char *info)
{
	const char *path = scratch(format("%s/docker", folder));

	write_file(path,
		   format("#!/bin/sh\necho \"$1\" >>%s\ncase $1 in\ncontext) echo %s ;;\n"
			  "info) %s ;;\ncreate) echo 'WARNING: Limitation discarded.' >&2 ;;\n"
			  "esac\n",
			  scratch("outside/uses"), context, info));
	MUST(chmod(path, 0755) == 0);
	MUST(setenv("PATH", scratch(folder), 1) == 0 && setenv("HOME", scratch("outside"), 1) == 0);
	MUST(unsetenv("DOCKER_HOST") == 0 && unsetenv("DOCKER_CONFIG") == 0);
}

static void local_engine(const char *info)
{
	install_engine("outside", format("unix://%s", scratch("outside/socket")), info);
}

static int try_docker(const char *more, sbx_error **err)
{
	sbx_exec_env *env = NULL;
	int code = try_transform(owned_policy(on_backend(SBX_BACKEND_DOCKER, more)),
				 owned_spec(ARGV("true")), &env, err);

	sbx_exec_env_free(env);
	return code;
}

static const sbx_exec_env *docker_env(const char *more)
{
	return owned_transform(owned_manager(owned_policy(on_backend(SBX_BACKEND_DOCKER, more))),
			       owned_spec(ARGV("true")));
}

static const char *inner_line(const char *more)
{
	char *json = NULL;

	OK(sbx_exec_env_json(docker_env(more), &json, &err));
	return member_json(parse_object(defer(free, json)), "inner");
}

START_TEST(the_defaults_are_spelled_out)
{
	local_engine(CAPABLE);

	const char *line = inner_line("");

	assert_contains(line, "\"ubuntu:22.04\",\"true\"]");
	assert_contains(line, "--network=none");
	assert_contains(line, "--memory=2147483648");
	assert_contains(line, "--cpus=1.000");
	assert_contains(line, format("src=%s\\\",\\\"dst=/workspace\\\"\"", scratch("ws")));
}

START_TEST(only_a_policy_that_needs_it_pays_and_only_once)
{
	local_engine(CAPABLE);

	sbx_manager *manager = owned_manager(owned_policy("require_for: [critical]"));
	sbx_spec *spec = owned_spec(ARGV("true"));

	OK(sbx_spec_set_risk(spec, SBX_RISK_LOW, &err));
	owned_transform(manager, spec);
	ck_assert(!exists("../outside/uses"));
	OK(sbx_spec_set_risk(spec, SBX_RISK_CRITICAL, &err));
	for (int i = 0; i < 2; i++)
		ck_assert_int_eq(sbx_exec_env_backend(owned_transform(manager, spec)),
				 SBX_BACKEND_DOCKER);
	ck_assert_pstr_eq(read_file("../outside/uses"), "context\ninfo\n");
}

START_TEST(a_remote_engine_is_refused_unasked)
{
	install_engine("outside", _i ? "unix:///local" : "ssh://far.invalid", CAPABLE);
	if (_i)
		MUST(setenv("DOCKER_HOST", "tcp://far.invalid:2375", 1) == 0);
	FAILS(try_docker("", &err), SBX_EUNSUPPORTED, "remote", "far.invalid");
	ck_assert_pstr_eq(read_file("../outside/uses"), _i ? NULL : "context\n");
}

START_TEST(a_descriptor_is_refused_by_name)
{
	sbx_spec *spec = owned_spec(ARGV("true"));
	sbx_exec_env *env;

	local_engine(CAPABLE);
	OK(sbx_spec_add_fd(spec, 0, 7, &err));
	FAILS(try_transform(owned_policy(on_backend(SBX_BACKEND_DOCKER, "")), spec, &env, &err),
	      SBX_EUNSUPPORTED, "docker cannot be given descriptor 7");
}

START_TEST(a_silent_engine_is_given_up_on)
{
	local_engine("exec /bin/sleep 45");
	FAILS(try_docker("", &err), SBX_EUNSUPPORTED, "did not answer in time");
}

static const char *const exposures[][2] = {
	{"ws/bin", ""},
	{"ws/bin", "mode: read-only"},
	{"tools", "write: [../tools]"},
	{"tools", "mounts: ['../tools:/tools:rw']"},
};

START_TEST(an_engine_that_a_command_could_plant_is_not_run)
{
	install_engine(exposures[_i][0], "unix:///local", CAPABLE);
	FAILS(try_docker(exposures[_i][1], &err), SBX_EUNSUPPORTED, "no docker on PATH");
	ck_assert(!exists("../outside/uses"));
}

START_TEST(its_configuration_must_be_out_of_reach)
{
	local_engine(CAPABLE);
	make_dir(".docker");
	MUST(setenv("HOME", scratch("ws"), 1) == 0);
	FAILS(try_docker("", &err), SBX_EUNSUPPORTED, "configuration", "protect");
	OK(try_docker("protect: [.docker]", &err));
}

START_TEST(so_must_what_its_configuration_links_to)
{
	local_engine(CAPABLE);
	write_file("dotfile", "{}");
	make_link("../../ws/dotfile", "../outside/.docker/config.json");
	FAILS(try_docker("", &err), SBX_EUNSUPPORTED, "configuration", "config.json");
	OK(try_docker("protect: [dotfile]", &err));
}

START_TEST(a_limit_that_the_engine_lacks_is_not_given)
{
	local_engine(INFO(""));
	FAILS(try_docker("limits: {memory: 1G}", &err), SBX_EUNSUPPORTED, "limits.memory");
	assert_lacks(inner_line(""), "--memory");
}

START_TEST(a_limit_that_the_engine_drops_stops_the_run)
{
	sbx_result *result = NULL;

	local_engine(CAPABLE);
	FAILS(sbx_run(docker_env(""), &result, &err), SBX_EUNSUPPORTED, "dropped a limit");
	ck_assert_pstr_eq(read_file("../outside/uses"), "context\ninfo\ncreate\nrm\n");
}

static const struct {
	const char *policy;
	int code;
	const char *words;
} refusals[] = {
	{"mounts: ['link:/mnt']", SBX_EPOLICY, "could have planted"},
	{"mounts: ['link:/mnt:rw']\nmode: read-only", SBX_EPOLICY, "could have planted"},
	{"mounts: ['absent:/mnt']", SBX_EPOLICY, "absent"},
	{"mounts: ['file:/mnt']\ndeny: [file]", SBX_EPOLICY, "does not let"},
	{"mounts: ['file:/workspace']", SBX_EUNSUPPORTED, "taken"},
	{"protect: [link]", SBX_EUNSUPPORTED, "could replace"},
	{"unix_sockets: [file]", SBX_EUNSUPPORTED, "sockets"},
	{"tmpfs: [/scratch]", SBX_EUNSUPPORTED, "cannot enforce tmpfs"},
	{"devices: [/dev/kvm]", SBX_EUNSUPPORTED, "cannot enforce devices"},
	{"linux.uid: 7\nwaive: mounts", SBX_EUNSUPPORTED, "cannot enforce linux.uid"},
	{"linux.gid: 7", SBX_EUNSUPPORTED, "cannot enforce linux.gid"},
	{"commands.deny: [curl]", SBX_EUNSUPPORTED, "cannot guarantee commands"},
	{"read: [../data]\nmode: read-only", SBX_EPOLICY, "cwd"},
};

START_TEST(what_cannot_hold_is_refused)
{
	local_engine(CAPABLE);
	write_file("file", "");
	make_dir("../data");
	make_link("../data", "link");
	FAILS(try_docker(refusals[_i].policy, &err), refusals[_i].code, refusals[_i].words);
}

static int launch_with_token(const char *more, sbx_error **failure)
{
	sbx_manager *manager = owned_manager(owned_policy(on_backend(SBX_BACKEND_DOCKER, more)));
	sbx_spec *spec = owned_spec(ARGV("true"));
	sbx_result *result = NULL;

	OK(sbx_spec_add_mount(spec, scratch("outside/.aws/token"), "token", false, &err));
	return sbx_run(owned_transform(manager, spec), &result, failure);
}

START_TEST(a_specs_mount_opens_no_denied_secret)
{
	local_engine(CAPABLE);
	write_file("../outside/.aws/token", "");
	FAILS(launch_with_token("deny: ':secrets'", &err), SBX_EPOLICY, "does not let");
	/* This comes from the engine, so the mount was accepted. */
	FAILS(launch_with_token("", &err), SBX_EUNSUPPORTED, "dropped a limit");
}

static const struct {
	const char *listed;
	bool hidden;
} sockets[] = {
	{"../other/docker.sock", true},	  {"planted/docker.sock", true}, {"../engine", true},
	{"../engine/docker.sock", false}, {"../other/alias", false},
};

START_TEST(the_engines_socket_is_hidden_unless_it_is_the_one_listed)
{
	install_engine("outside", format("unix://%s", scratch("engine/docker.sock")), CAPABLE);
	write_file("../engine/docker.sock", "");
	write_file("../other/docker.sock", "");
	make_link("../engine/docker.sock", "../other/alias");
	make_link("../engine", "planted");

	const char *line = inner_line(format(
		"read: [., ../engine]\nwaive: sockets\nunix_sockets: [%s]", sockets[_i].listed));
	const char *mask = format("dst=%s", scratch("engine/docker.sock"));

	ck_assert_msg((strstr(line, mask) != NULL) == sockets[_i].hidden, "%s", line);
}

START_TEST(a_limit_on_memory_that_swap_escapes_must_be_waived)
{
	local_engine("echo '{\"OSType\": \"linux\", \"NCPU\": 1, \"MemoryLimit\": true, "
		     "\"SecurityOptions\": [\"name=seccomp\"]}'");
	FAILS(try_docker("limits.memory: 1G", &err), SBX_EUNSUPPORTED, "limits.memory", "swap");
	assert_contains(inner_line("limits.memory: 1G\nwaive: limits.memory"),
			"--memory=1073741824");
}

START_TEST(explain_and_check_say_what_a_container_lacks)
{
	char *text = NULL;

	local_engine(CAPABLE);

	sbx_manager *manager = owned_manager(owned_policy("backend: docker"));

	OK(sbx_explain(manager, &text, &err));
	assert_contains(defer(free, text), "container");
	assert_contains(text, "Not enforced here: sockets\n");
	assert_lacks(text, "read any file");
	assert_contains(sbx_verdict_rule(ask(manager, SBX_OP_SOCKET, "../outside/other")),
			"not enforced");
}

static const char *const bad_values[][2] = {
	{"mounts", "a"},
	{"mounts", "a:../b"},
	{"mounts", ":/b"},
	{"mounts", "a:/"},
	{"mounts", "a:/b:z"},
	{"mounts", "a:/b/../c"},
	{"docker.workspace", "here"},
	{"docker.workspace", "/"},
};

START_TEST(a_bad_place_is_an_error)
{
	FAILS(sbx_policy_set(owned_policy("{}"), bad_values[_i][0], bad_values[_i][1], &err),
	      SBX_EPOLICY, bad_values[_i][0], "bad value");
}

START_TEST(check_knows_what_a_container_sees)
{
	sbx_manager *manager = owned_manager(
		owned_policy(on_backend(SBX_BACKEND_DOCKER, "mounts: ['../data:/data']")));

	make_dir("../data");
	ck_assert(sbx_verdict_allowed(ask(manager, SBX_OP_READ, "../data")));
	ck_assert(!sbx_verdict_allowed(ask(manager, SBX_OP_WRITE, "../data/new")));
	ck_assert(!sbx_verdict_allowed(ask(manager, SBX_OP_READ, "../outside")));
}

TEST_MAIN(EACH(the_engines_socket_is_hidden_unless_it_is_the_one_listed, sockets),
	  ONCE(a_limit_on_memory_that_swap_escapes_must_be_waived),
	  ONCE(explain_and_check_say_what_a_container_lacks), ONCE(the_defaults_are_spelled_out),
	  ONCE(only_a_policy_that_needs_it_pays_and_only_once),
	  TIMES(a_remote_engine_is_refused_unasked, 2), ONCE(a_silent_engine_is_given_up_on),
	  EACH(an_engine_that_a_command_could_plant_is_not_run, exposures),
	  ONCE(a_descriptor_is_refused_by_name), ONCE(its_configuration_must_be_out_of_reach),
	  ONCE(so_must_what_its_configuration_links_to),
	  ONCE(a_limit_that_the_engine_lacks_is_not_given),
	  ONCE(a_limit_that_the_engine_drops_stops_the_run),
	  EACH(what_cannot_hold_is_refused, refusals), EACH(a_bad_place_is_an_error, bad_values),
	  ONCE(a_specs_mount_opens_no_denied_secret), ONCE(check_knows_what_a_container_sees))
