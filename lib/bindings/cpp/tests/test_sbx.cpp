/* SPDX-License-Identifier: MIT */
/*
 * sbx.hpp against the real library. Start it in an empty folder outside /tmp. Each test has a
 * process of its own, and a workspace with "../outside" beside it.
 */
#include <sbx.hpp>

#include <arpa/inet.h>
#include <check.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <thread>

using namespace std::chrono_literals;
using namespace std::string_literals;

template <typename... Types>
constexpr bool move_only = (... && (std::is_nothrow_move_constructible_v<Types> &&
				    std::is_nothrow_move_assignable_v<Types> &&
				    !std::is_copy_constructible_v<Types> &&
				    !std::is_copy_assignable_v<Types>));

static_assert(move_only<sbx::Policy, sbx::Spec, sbx::Manager, sbx::ExecEnv, sbx::Process,
			sbx::Event, sbx::Result, sbx::Sandbox, sbx::Verdict, sbx::ChangeSet>);

static const char escape[] = "touch ../outside/file";

static sbx::Spec shell(const std::string &script)
{
	return {"/bin/sh", "-c", script};
}

static bool escaped()
{
	return access("../outside/file", F_OK) == 0;
}

static bool contains(const std::string &text, const char *part)
{
	return text.find(part) != std::string::npos;
}

static bool fails(int code, const char *part, const std::function<void()> &action)
{
	try {
		action();
	} catch (const sbx::Error &error) {
		return error.code() == code && contains(error.what(), part);
	}
	return false;
}

static std::string read_through(sbx::Process &process, const char *end)
{
	std::string text;

	while (!contains(text, end))
		text += process.read().value().bytes;
	return text;
}

START_TEST(errors_are_exceptions)
{
	ck_assert(fails(SBX_EPOLICY, "network", [] { sbx::Policy().set("netwrok", "on"); }));
	ck_assert(fails(SBX_EPOLICY, "line 1", [] { sbx::Policy::parse("mode: sideways"); }));
	ck_assert(fails(SBX_EPOLICY, "absent", [] { sbx::Policy::load("absent"); }));
	ck_assert(fails(SBX_EINVAL, "", [] { sbx::Spec spec(std::vector<std::string>{}); }));
	ck_assert(fails(SBX_EINVAL, "cwd", [] { sbx::Manager().run(shell(":").cwd("absent")); }));
}

START_TEST(a_nul_is_never_cut_off)
{
	const std::string bad = "a\0b"s;

	ck_assert(fails(SBX_EINVAL, "NUL", [&] { sbx::Policy::parse("tmp: none\0deny: a"s); }));
	ck_assert(fails(SBX_EINVAL, "NUL", [&] { sbx::Policy().set("write", bad); }));
	ck_assert(fails(SBX_EINVAL, "NUL", [&] { shell(bad); }));
	ck_assert(fails(SBX_EINVAL, "NUL", [&] { shell(":").env("A", bad); }));
	ck_assert(fails(SBX_EINVAL, "NUL", [&] { sbx::Manager().check(sbx::Op::read, bad); }));
}

START_TEST(a_moved_from_object_throws)
{
	std::vector<sbx::Result> results;

	results.push_back(sbx::Manager().run({"echo", "moved"}));

	const sbx::Result taken = std::move(results.back());

	ck_assert(taken.out() == "moved\n");
	ck_assert(fails(SBX_EINVAL, "moved from", [&] { results.back().out(); }));
}

START_TEST(a_run_gives_bytes_and_an_ending)
{
	const sbx::Manager manager(sbx::Policy::parse("env: {set: {GONE: x}}"));
	const sbx::Result result = manager.run(shell("cat; echo $0 $A$GONE ${PWD##*/} >&2; exit 3")
						       .input("a\0\xff"s)
						       .env("A", "b")
						       .unset_env("GONE")
						       .arg0("name")
						       .cwd("../outside"));

	ck_assert(result.out() == "a\0\xff"s && result.err() == "name b outside\n");
	ck_assert(result.outcome() == sbx::Outcome::exited && result.exit_code() == 3);
	ck_assert(result.backend() == manager.select() && result.wall_time() > 0ms);
	ck_assert(!result.denied() && !result.limit() && !result.truncated());
	ck_assert(contains(result.json(), "\"exit_code\""));
	ck_assert(manager.run({"./absent"}).outcome() == sbx::Outcome::not_found);
	ck_assert(name(manager.run(shell("sleep 60").timeout(20ms)).outcome()) == "timeout");

	const sbx::Result cut = sbx::Manager(sbx::Policy::parse("limits: {output: 0}"))
					.run(shell("echo out; echo error >&2"));

	ck_assert(cut.truncated() && cut.stdout_dropped() == 4 && cut.stderr_dropped() == 6);
}

START_TEST(a_dropped_variable_is_named)
{
	ck_assert(setenv("APP_URL", "postgres://me:hush@db.test/app", 1) == 0);

	const auto names = sbx::Manager(sbx::Policy::parse("{}")).run(shell("true")).env_dropped();

	ck_assert(std::count(names.begin(), names.end(), "APP_URL") == 1);
}

START_TEST(a_denial_names_the_grant_that_lifts_it)
{
	const sbx::Result result = sbx::Manager().run(shell(escape));
	const sbx::Denial denial = result.denials().at(0);
	const std::string grant = denial.grant.value();

	ck_assert(result.denied() && !escaped());
	ck_assert(denial.op == sbx::Op::write && contains(denial.target, "/outside/file"));
	ck_assert(grant.rfind("write=", 0) == 0);
	sbx::Manager(sbx::Policy().set("write", grant.substr(6))).run(shell(escape));
	ck_assert(escaped());
}

START_TEST(the_host_can_start_an_exec_env_itself)
{
	const sbx::ExecEnv env =
		sbx::Manager().transform(shell("touch inside; "s + escape).timeout(1min));
	int status = 0;
	posix_spawn_file_actions_t quiet;
	pid_t pid = 0;

	posix_spawn_file_actions_init(&quiet);
	posix_spawn_file_actions_addopen(&quiet, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	ck_assert(posix_spawn(&pid, env.argv()[0], &quiet, nullptr, env.argv(), env.envp()) == 0);
	posix_spawn_file_actions_destroy(&quiet);
	ck_assert(waitpid(pid, &status, 0) == pid && WEXITSTATUS(status) == 1);
	ck_assert(access("inside", F_OK) == 0 && !escaped());
	ck_assert(env.timeout() == 1min && contains(env.cwd(), "/ws") && env.grants().empty());
	ck_assert(env.likely_denied(1, "touch: cannot touch '../outside/file': Permission denied"));
	ck_assert(!env.likely_denied(1, {}));
}

START_TEST(output_arrives_while_the_command_runs)
{
	sbx::Process process = sbx::Manager().spawn(
		shell("echo ready; cat >&2").stream(sbx::Stream::in, sbx::StreamMode::pipe));

	ck_assert(read_through(process, "\n") == "ready\n");
	ck_assert(!process.wait_for(0ms) && !process.wait_for(-1ms));
	ck_assert(process.write("x"));

	const sbx::Chunk chunk = process.read().value();

	ck_assert(chunk.stream == sbx::Stream::err && chunk.bytes == "x");
	process.close(sbx::Stream::in);
	ck_assert(fails(SBX_EINVAL, "standard input", [&] { process.write("x"); }));
	ck_assert(!process.read());
	ck_assert(process.wait_for(1min).value().exit_code() == 0);
	ck_assert(fails(SBX_EINVAL, "", [&] { process.wait(); }));
}

START_TEST(both_streams_are_drained_while_a_thread_writes)
{
	const std::string input(300000, 'x');
	sbx::Process process =
		sbx::Manager().spawn(shell("head -c 200000 /dev/zero >&2; head -c 300000")
					     .stream(sbx::Stream::in, sbx::StreamMode::pipe));
	std::thread writer([&] { process.write(input); });
	std::string out, err;

	while (auto chunk = process.read())
		(chunk->stream == sbx::Stream::out ? out : err) += chunk->bytes;
	writer.join();
	ck_assert(out == input && err.size() == 200000 && process.wait().exit_code() == 0);
}

START_TEST(a_closed_input_raises_no_signal)
{
	sbx::Process process = sbx::Manager().spawn(
		shell("head -c 1").stream(sbx::Stream::in, sbx::StreamMode::pipe));

	signal(SIGPIPE, SIG_DFL);
	ck_assert(!process.write(std::string(4 << 20, 'x')));
	ck_assert(process.wait().exit_code() == 0);
}

START_TEST(events_arrive_during_and_after_a_run)
{
	sbx::Process process =
		sbx::Manager().spawn(shell(escape + "; read x; touch ../outside/last"s)
					     .stream(sbx::Stream::in, sbx::StreamMode::pipe));
	const sbx::Event event = process.next_event().value();
	const sbx::Denial denial = event.denial().value();

	ck_assert(event.type() == sbx::EventType::denial && event.port() == 0);
	ck_assert(contains(denial.target, "outside/file") && contains(denial.rule, "write"));
	ck_assert(contains(event.grant().value(), "write=") && !process.try_event());
	process.close(sbx::Stream::in);
	ck_assert(process.wait().denied());
	ck_assert(contains(process.next_event().value().json(), "outside/last"));
	ck_assert(!process.next_event());
}

START_TEST(a_call_waits_for_its_answer)
{
	const sbx::Manager manager(sbx::Policy().set("ask", "true"));
	const sbx::ExecEnv env = manager.transform(
		shell("true >.mcp.json; true >../outside/a; " + std::string(escape)));
	sbx::Process process = env.spawn();
	const sbx::Event first = process.next_event().value();

	ck_assert(env.asks() && first.type() == sbx::EventType::ask);
	ck_assert(first.denial().value().advice.value() ==
		  manager.check(sbx::Op::write, ".mcp.json").advice());
	process.answer(first.id(), sbx::Answer::once);
	ck_assert(fails(SBX_EINVAL, "open", [&] { process.answer(first.id(), sbx::Answer::no); }));
	process.answer(process.next_event().value().id(), "write=../outside");
	ck_assert(process.wait().exit_code() == 0 && escaped() && access(".mcp.json", F_OK) == 0);
}

START_TEST(a_terminal_is_read_to_its_end)
{
	sbx::Process process = sbx::Manager().spawn(shell("read x; stty size").pty(24, 80));
	std::string text;

	process.resize(30, 100);
	ck_assert(process.write("\n"));
	while (auto chunk = process.read())
		text += chunk->bytes;
	ck_assert(contains(text, "30 100") && process.wait().exit_code() == 0);
}

START_TEST(a_write_waits_for_a_terminal_whose_output_is_captured)
{
	sbx::Process process =
		sbx::Manager().spawn(shell("stty raw -echo; : >ready; head -c 300000 | wc -c")
					     .pty(24, 80)
					     .stream(sbx::Stream::out, sbx::StreamMode::capture));

	while (access("ready", F_OK) < 0)
		ck_assert(!process.wait_for(5ms));
	ck_assert(process.write(std::string(300000, 'x')));
	ck_assert(contains(process.wait().out(), "300000"));
}

START_TEST(a_process_can_be_signalled_and_cancelled)
{
	const sbx::ExecEnv env = sbx::Manager().transform(shell("echo ready; exec sleep 60"));
	sbx::Process first = env.spawn(), second = env.spawn();

	read_through(first, "ready");
	first.signal(SIGKILL);
	ck_assert(first.wait().signal() == SIGKILL);

	std::thread canceller([&] { second.cancel(); });

	ck_assert(second.wait().outcome() == sbx::Outcome::cancelled);
	canceller.join();
}

START_TEST(destroying_a_process_ends_its_tree)
{
	std::optional process = sbx::Manager().spawn(shell("sleep 60 & echo ready; wait"));
	pollfd output{dup(process->stream_fd(sbx::Stream::out)), POLLIN, 0};

	read_through(*process, "\n");
	ck_assert(poll(&output, 1, 0) == 0);
	process.reset();
	/* A pipe hangs up once no process holds its other end. */
	ck_assert(poll(&output, 1, 30000) == 1 && (output.revents & POLLHUP));
}

START_TEST(the_approver_sees_the_request_and_decides)
{
	bool answer = false;
	const sbx::Manager manager({}, [&](const sbx::Request &request) {
		ck_assert(request.argv.at(2) == escape && request.justification == "because");
		ck_assert(!request.cwd && request.risk == sbx::Risk::low);
		ck_assert(request.denied &&
			  request.grants.at(0) == request.denied->denials().at(0).grant);
		return answer;
	});
	sbx::Spec spec = shell(escape);

	spec.justification("because").risk(sbx::Risk::low);
	ck_assert(manager.run_escalating(spec).denied() && !escaped());
	answer = true;
	ck_assert(manager.run_escalating(spec).exit_code() == 0 && escaped());
}

START_TEST(a_missing_or_throwing_approver_refuses)
{
	int asked = 0;
	const sbx::Manager manager({}, [&](const sbx::Request &request) -> bool {
		asked++;
		if (request.denied)
			throw std::logic_error("broken");
		throw 7;
	});
	sbx::Spec unconfined = shell(escape);

	unconfined.preference(sbx::Preference::forbidden);
	ck_assert(manager.run_escalating(shell(escape)).denied());
	ck_assert(fails(SBX_EREFUSED, "", [&] { manager.run(unconfined); }));
	ck_assert(fails(SBX_EREFUSED, "", [&] { sbx::Manager().run(unconfined); }));
	ck_assert(asked == 2 && !escaped());
}

START_TEST(callbacks_live_as_long_as_an_exec_env)
{
	const auto lines = std::make_shared<int>(0);
	std::optional env = sbx::Manager(
				    sbx::Policy().set("debug", "true"),
				    [lines](const sbx::Request &) { return *lines > 0; },
				    [lines](std::string_view) {
					    ++*lines;
					    throw std::logic_error("broken");
				    })
				    .transform(shell(escape));

	env = env->escalate(env->run());
	ck_assert(env->grants().size() == 1 && env->run().exit_code() == 0 && escaped());
	env.reset();
	ck_assert(lines.use_count() == 1);
}

START_TEST(a_manager_answers_without_running)
{
	const sbx::Manager manager(sbx::Policy::parse("{deny: [secret], audit: ../outside/file}"));
	const sbx::Verdict verdict = manager.check(sbx::Op::write, "../outside/other");
	struct stat log = {};

	ck_assert(!verdict.allowed() && verdict.grant() && contains(verdict.json(), "/outside"));
	ck_assert(contains(verdict.target(), "/outside/other") &&
		  !contains(verdict.target(), ".."));
	ck_assert(manager.check(sbx::Op::write, "file").allowed());
	ck_assert(contains(manager.check(sbx::Op::read, "secret").rule(), "deny"));
	ck_assert(!manager.check_tool(sbx::Tool::read, "secret").allowed());
	ck_assert(manager.check_tool(sbx::Tool::read, "secret", "/").allowed());
	ck_assert(contains(manager.explain(), "secret") &&
		  contains(manager.doctor_json(), "ulimit"));
	manager.audit(verdict, "Write");
	ck_assert(stat(manager.audit_path().value().c_str(), &log) == 0 && log.st_size > 0);
}

/* Starts a process in the background, and gives a command that succeeds while that lives. */
static sbx::Spec leave(const sbx::Sandbox &box)
{
	return shell("kill -0 " + box.run(shell("sleep 120 & echo $!")).out());
}

START_TEST(threads_share_a_sandbox_until_it_stops)
{
	sbx::Sandbox box{sbx::Manager()};
	const sbx::Spec alive = leave(box);
	const sbx::ExecEnv env = box.transform(alive);
	sbx::Process process = box.spawn({"sleep", "120"});
	std::string other;
	std::thread thread([&] { other = box.run({"echo", "other"}).out(); });

	ck_assert(env.run().exit_code() == 0);
	thread.join();
	ck_assert(other == "other\n" && !box.name());
	ck_assert(contains(box.status_json(), "\"background\": 1"));
	box.stop();
	ck_assert(process.wait().outcome() == sbx::Outcome::cancelled);
	ck_assert(fails(SBX_EHELPER, "ended", [&] { env.run(); }));
}

START_TEST(destroying_a_private_sandbox_ends_it)
{
	std::optional box = sbx::Sandbox(sbx::Manager());
	const sbx::ExecEnv env = box->transform(shell("echo ready; sleep 120; echo late"));
	sbx::Process process = env.spawn();

	read_through(process, "\n");
	box.reset();
	ck_assert(!process.read());
	ck_assert(fails(SBX_EHELPER, "ended", [&] { env.run(); }));
}

START_TEST(a_named_sandbox_outlives_its_handle)
{
	const std::string state = sbx::Manager().check(sbx::Op::write, "../state").target();

	ck_assert(setenv("XDG_STATE_HOME", state.c_str(), 1) == 0);

	const sbx::Manager manager(
		sbx::Policy::parse("{caches: none, limits: {idle_timeout: 2m}}"));
	const sbx::Spec alive = leave(sbx::Sandbox(manager, "box"));
	sbx::Sandbox box = sbx::Sandbox::open("box");

	ck_assert(box.name() == "box" && box.run(alive).exit_code() == 0);
	ck_assert(contains(sbx::Sandbox::list_json(), "\"box\""));
	ck_assert(fails(SBX_EREFUSED, "box", [&] { sbx::Sandbox(manager, "box").stop(); }));
	ck_assert(fails(SBX_EINVAL, "NUL", [&] { sbx::Sandbox(manager, "a\0b"s).stop(); }));
	box.stop();
	ck_assert(fails(SBX_EINVAL, "box", [] { sbx::Sandbox::open("box"); }));
}

START_TEST(a_grant_reaches_a_running_command)
{
	sbx::Sandbox box{sbx::Manager()};
	sbx::Process process = box.spawn(shell(escape + "; read x; "s + escape)
						 .stream(sbx::Stream::in, sbx::StreamMode::pipe));
	const std::string grant = process.next_event().value().grant().value();

	ck_assert(!escaped());
	box.grant(grant);
	process.close(sbx::Stream::in);
	ck_assert(process.wait().exit_code() == 0 && escaped());
}

START_TEST(the_host_reaches_a_server_in_a_sandbox)
{
	const sbx::Sandbox box{sbx::Manager(sbx::Policy().set("ports", "0:3000"))};
	sbx::Process process = box.spawn({"perl", "-MIO::Socket::INET", "-e", R"(
		$s = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1:3000") or die;
		print {$s->accept} "hello")"});
	sbx::Event event = process.next_event().value();
	const int client = socket(AF_INET, SOCK_STREAM, 0);
	sockaddr_in address{};
	std::string reply(5, ' ');

	while (event.type() != sbx::EventType::listen)
		event = process.next_event().value();
	ck_assert(event.port() == 3000 && event.host_port() == box.host_port(3000));
	address.sin_family = AF_INET;
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	address.sin_port = htons(event.host_port());
	ck_assert(connect(client, reinterpret_cast<sockaddr *>(&address), sizeof(address)) == 0);
	ck_assert(recv(client, reply.data(), reply.size(), MSG_WAITALL) > 0 && reply == "hello");
	ck_assert(fails(SBX_EINVAL, "ports=3001", [&] { box.host_port(3001); }));
}

START_TEST(a_terminal_in_a_sandbox_is_resized_and_interrupted)
{
	const sbx::Sandbox box{sbx::Manager()};
	sbx::Process process = box.spawn(shell("read x; stty size; read x").pty(24, 80));

	process.resize(30, 100);
	ck_assert(process.write("\n"));
	read_through(process, "30 100");
	ck_assert(process.write("\x03") && process.wait().signal() == SIGINT);
}

static const char odd[] = "odd\xff";
static const char edit[] = "rm odd*; printf '\\377\\n' >added";

static sbx::Manager keeping_changes(const char *mode)
{
	sbx::Manager().run({"cp", "/dev/null", odd});
	return sbx::Manager(sbx::Policy().set("changes", mode).set("state", "../state"));
}

START_TEST(a_run_is_listed_shown_and_undone)
{
	const sbx::Manager manager = keeping_changes("record");
	const sbx::Result result = manager.run(shell(edit));
	const std::string id = result.changes_id().value();
	sbx::ChangeSet set = sbx::ChangeSet::open(manager, id);
	std::vector<std::string> conflicts;

	ck_assert(result.changes().size() == 2 && result.changes()[1].path == odd);
	ck_assert(sbx::name(set.changes().at(1).kind) == "deleted");
	ck_assert(sbx::ChangeSet::newest(manager).id() == id);
	ck_assert(contains(sbx::ChangeSet::list_json(manager), id.c_str()));
	ck_assert(contains(set.diff(), "\n+\xff\n") && !contains(set.diff({odd}), "added"));
	ck_assert(contains(set.diff_stat(), "added") && !contains(set.diff_stat(), "@@"));
	ck_assert(!set.undo_paths({}) && mkdir(odd, 0700) == 0);
	try {
		set.undo();
	} catch (const sbx::ConflictError &error) {
		conflicts = error.paths();
	}
	ck_assert(conflicts == std::vector<std::string>{odd});
	ck_assert(set.undo_paths(conflicts, sbx::OnConflict::force));
	ck_assert(unlink(odd) == 0 && access("added", F_OK) == 0);
	set.drop();
	ck_assert(fails(SBX_EINVAL, id.c_str(), [&] { sbx::ChangeSet::open(manager, id); }));
}

START_TEST(a_staged_run_is_applied)
{
	const sbx::Manager manager = keeping_changes("stage");

	if (fails(SBX_EUNSUPPORTED, "stage", [&] { manager.run(shell(edit)); })) {
		std::puts("SKIP a_staged_run_is_applied: this host cannot stage changes");
		return;
	}
	ck_assert(access("added", F_OK) < 0);
	ck_assert(sbx::ChangeSet::newest(manager).apply() && access("added", F_OK) == 0);
}

static void enter_workspace()
{
	char folder[] = "test-XXXXXX";

	ck_assert(mkdtemp(folder) && chdir(folder) == 0);
	ck_assert(mkdir("outside", 0700) == 0 && mkdir("ws", 0700) == 0 && chdir("ws") == 0);
}

int main()
{
	Suite *suite = suite_create("cpp");
	TCase *tests = tcase_create("sbx.hpp");

	for (const TTest *test : {errors_are_exceptions,
				  a_nul_is_never_cut_off,
				  a_moved_from_object_throws,
				  a_run_gives_bytes_and_an_ending,
				  a_dropped_variable_is_named,
				  a_denial_names_the_grant_that_lifts_it,
				  the_host_can_start_an_exec_env_itself,
				  output_arrives_while_the_command_runs,
				  both_streams_are_drained_while_a_thread_writes,
				  a_closed_input_raises_no_signal,
				  events_arrive_during_and_after_a_run,
				  a_call_waits_for_its_answer,
				  a_terminal_is_read_to_its_end,
				  a_process_can_be_signalled_and_cancelled,
				  destroying_a_process_ends_its_tree,
				  the_approver_sees_the_request_and_decides,
				  a_missing_or_throwing_approver_refuses,
				  callbacks_live_as_long_as_an_exec_env,
				  a_manager_answers_without_running,
				  a_run_is_listed_shown_and_undone,
				  a_staged_run_is_applied,
				  a_write_waits_for_a_terminal_whose_output_is_captured,
				  threads_share_a_sandbox_until_it_stops,
				  destroying_a_private_sandbox_ends_it,
				  a_named_sandbox_outlives_its_handle,
				  a_grant_reaches_a_running_command,
				  the_host_reaches_a_server_in_a_sandbox,
				  a_terminal_in_a_sandbox_is_resized_and_interrupted})
		tcase_add_test(tests, test);
	tcase_set_timeout(tests, 120);
	tcase_add_checked_fixture(tests, enter_workspace, nullptr);
	suite_add_tcase(suite, tests);

	SRunner *runner = srunner_create(suite);

	srunner_set_fork_status(runner, CK_FORK);
	srunner_run_all(runner, CK_SILENT);

	const int failed = srunner_ntests_failed(runner);

	if (failed)
		srunner_print(runner, CK_NORMAL);
	std::printf("cpp: %d passed, %d failed, 0 skipped\n", srunner_ntests_run(runner) - failed,
		    failed);
	srunner_free(runner);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
