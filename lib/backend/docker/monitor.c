#include "backend/docker/monitor.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/auxv.h>
#endif

#include "backend/docker/link.h"
#include "protocol/channel.h"
#include "supervisor/signals.h"
#include "supervisor/targets.h"
#include "supervisor/watchdog.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/folder.h"
#include "util/resolve.h"
#include "util/resource_error.h"

enum {
	ANSWER_MS = 15000,
	CREATION_MS = 3000,
	RETRY_MS = 50,
	SAMPLE_MS = 20,
	REMOVAL_TRIES = 3,
	MOST_SIGNAL = 63,
	/* From request(): the engine cannot see the helper's file, as from inside a container. */
	HELPER_UNSEEN = 1
};

struct monitor {
	struct run *run;
	struct container *container;
	struct docker_settings settings;
	bool terminal; /* the container gets one */
	pid_t job;     /* the host's process group */
	struct docker_usage usage;
	struct link link;
	bool link_failed;
	struct docker_call call; /* the last one */
	pid_t client;		 /* the engine's program that carries the streams, or 0 */
	uint64_t pending;	 /* the set of signals that the container has yet to get */
	uint64_t asked;		 /* the set of all signals that were asked for */
	bool terminating, killing;
	int resource_error; /* that kept the monitor from hearing the supervisor */
	struct message done;
};

static void set_existence(const struct monitor *m, enum existence existence)
{
	m->container->existence = existence;
	watchdog_copy(m->run, m->container, offsetof(struct container, masks));
}

/* True once the run is to end at once. */
static bool hear_supervisor(void *monitor)
{
	struct monitor *m = monitor;
	struct message message;
	int got, fd;

	while ((got = channel_receive(m->run->command.channel, &message, &fd)) > 0) {
		AUTO_FD asker = fd;

		if (message.type == MESSAGE_DIAL) {
			if (m->link.is_up)
				channel_send_fd(m->link.channel, &message, asker);
			continue;
		}
		const int number = message.type == MESSAGE_TERMINATE ? SIGTERM : message.value;

		m->terminating |= message.type == MESSAGE_TERMINATE;
		if (message.type == MESSAGE_KILL)
			m->killing = true;
		else if (number == SIGWINCH && m->terminal && m->client)
			kill(m->client, number);
		else if (number > 0 && number <= MOST_SIGNAL)
			m->pending |= UINT64_C(1) << number;
	}
	m->asked |= m->pending;
	resource_error_unless(&m->resource_error, got >= 0);
	m->killing |= got < 0 || (m->terminating && !m->client);
	return m->killing;
}

static struct docker_call *new_call(struct monitor *m, const char *const *argv, bool interruptible)
{
	docker_call_clear(&m->call);
	m->call = (struct docker_call){.argv = argv,
				       .env = strv_items(&m->run->plan.backend_env),
				       .deadline = clock_after(ANSWER_MS),
				       .gives_up = interruptible ? hear_supervisor : NULL,
				       .context = m,
				       .watched = m->run->command.channel};
	return &m->call;
}

/* Runs the engine's program with these arguments. */
#define ASK(m, interruptible, ...)                                                                 \
	docker_call(new_call(m, WORDS((m)->settings.engine, __VA_ARGS__), interruptible))

static bool engine_said(const struct monitor *m, const char *phrase)
{
	return strcasestr(buf_text(&m->call.output[1]), phrase);
}

/* Puts the text in a file without a name, which nobody else can read or replace. */
static int hand_over(const struct buf *text)
{
	FILE *file = tmpfile();
	int fd = -1;

	if (!file)
		return -1;
	if (fwrite(buf_text(text), 1, text->length, file) == text->length &&
	    fseek(file, 0, SEEK_SET) == 0)
		fd = fd_dup(fileno(file));
	fclose(file);
	return fd;
}

static int explain_no_container(struct monitor *m, sbx_error **err)
{
	const bool pull = m->settings.pull;
	char cause[512];

	snprintf(cause, sizeof(cause), "%s", docker_complaint(&m->call));
	if (ASK(m, true, "image", "inspect", "--", m->settings.image) ||
	    !(engine_said(m, "no such image") || engine_said(m, "image not known")))
		return error_set(err, SBX_ESETUP, "the engine cannot create the container: %s",
				 cause);
	set_existence(m, CONTAINER_ABSENT);
	return error_set(err, SBX_EPOLICY, "docker.image: %s is missing, and %s%s",
			 m->settings.image, pull ? "cannot be pulled: " : "docker.pull is ",
			 pull ? cause : "never");
}

/* Asks the engine to create the container, with the helper as its init unless that is NULL. */
static int request(struct monitor *m, const struct docker_layout *layout, const char *helper,
		   sbx_error **err)
{
	const struct docker_launch launch = {m->container->name, m->container->masks, m->terminal,
					     helper, m->link.listener >= 0 ? m->link.token : NULL};
	CLEANUP(docker_line_clear) struct docker_line line = {0};
	AUTO_BUF profile = {0};

	TRY(docker_spell(&m->run->plan, &m->run->command.plan, layout, &launch, &line, err));
	if (!docker_profile(&m->run->plan, &profile))
		return error_nomem(err);
	AUTO_FD variables_fd = hand_over(&line.variables);
	AUTO_FD profile_fd = variables_fd < 0 ? -1 : hand_over(&profile);
	if (profile_fd < 0)
		return error_errno(err, SBX_ESETUP, "cannot write a temporary file");
	run_debug(m->run, "create the container %s from %s", launch.name, m->settings.image);
	new_call(m, strv_items(&line.argv), true);
	m->call.env = strv_items(&line.env);
	m->call.files = (const int[]){variables_fd, profile_fd};
	/* The engine may have an image to pull, so only the run's own timeout bounds the call. */
	m->call.deadline = CLOCK_NEVER;
	set_existence(m, CONTAINER_REQUESTED);
	const bool ok = docker_call(&m->call);
	set_existence(m, CONTAINER_MAY_EXIST);
	if (m->killing)
		return 0;
	if (!ok)
		return helper && engine_said(m, helper) ? HELPER_UNSEEN
							: explain_no_container(m, err);
	const char *id = buf_text(&m->call.output[0]);
	snprintf(m->usage.id, sizeof(m->usage.id), "%.*s", (int)strspn(id, "0123456789abcdef"), id);
	if (engine_said(m, "discarded") || engine_said(m, "limits are not supported"))
		return error_set(err, SBX_EUNSUPPORTED,
				 "fail-closed: the engine dropped a limit: %s",
				 buf_text(&m->call.output[1]));
	return 0;
}

static int request_with_init(struct monitor *m, const struct docker_layout *layout, sbx_error **err)
{
	static const struct message warning = {
		.type = MESSAGE_WARNING,
		.text = "limits.linger: the container cannot run this sbx-helper, so whatever the "
			"command leaves running is killed at once"};
#ifdef __linux__
	char helper[PATH_MAX];

	/* Only a static helper runs in any image. AT_BASE is the address of the dynamic loader. */
	if (!getauxval(AT_BASE)) {
		if (!realpath("/proc/self/exe", helper))
			return error_errno(err, SBX_ESETUP, "cannot find sbx-helper's own file");
		const int rc = request(m, layout, helper, err);
		if (rc != HELPER_UNSEEN)
			return rc;
	}
#endif
	if (link_is_needed(&m->run->plan))
		return link_refuse(
			&m->run->plan,
			"that takes an sbx-helper that is a static Linux program, and an "
			"engine that can see its file",
			err);
	if (m->run->plan.setting[KEY_LINGER])
		channel_send(m->run->command.channel, &warning);
	return request(m, layout, NULL, err);
}

static int create(struct monitor *m, sbx_error **err)
{
	CLEANUP(docker_layout_clear) struct docker_layout layout = {0};
	struct run *run = m->run;
	struct resolved now;

	TRY(docker_lay_out(&run->plan, &run->command.plan, &run->tree, &layout, err));
	TRY(targets_make(run, &layout.absent, err));
	TRY(docker_make_masks(run, &layout, err));
	if (link_is_needed(&run->plan))
		TRY(link_listen(&m->link, err));
	for (size_t i = 0; i < layout.count; i++)
		run_debug(run, "mount %s at %s", layout.mounts[i].source, layout.mounts[i].target);
	TRY(request_with_init(m, &layout, err));
	/* The engine goes by name, and another run may have made a source a link meanwhile. */
	for (size_t i = 0; i < layout.count; i++) {
		const char *source = layout.mounts[i].source;

		if (layout.mounts[i].access != DOCKER_MASKED &&
		    (resolve("/", source, NULL, &now) != 0 || strcmp(now.path, source) != 0))
			return error_set(err, SBX_ESETUP,
					 "%s changed while the container was created", source);
	}
	return 0;
}

static _Noreturn void become_client(const struct monitor *m)
{
	/* Docker cannot turn detaching off, so it gets keys that nobody types. */
	const char *keys = m->settings.podman
				   ? "--detach-keys="
				   : "--detach-keys=ctrl-^,ctrl-],ctrl-^,ctrl-@,ctrl-],ctrl-_";
	const char *const *argv = WORDS(m->settings.engine, "start", "--attach", "--interactive",
					keys, m->container->name);

	/* Like a command, the client learns of a terminal's size and is subject to job control. */
	if (m->run->command.terminal >= 0)
		setpgid(0, m->job);
	else if (m->run->command.plan.pty && setsid() >= 0)
		ioctl(STDIN_FILENO, TIOCSCTTY, 0);
	signals_reset();
	signals_unblock_all();
	execve(argv[0], (char *const *)argv, (char *const *)strv_items(&m->run->plan.backend_env));
	_exit(1);
}

/* The engine refuses a signal until the container runs, and the signal then stays pending. */
static void deliver_signals(struct monitor *m)
{
	/* The container is Linux, whose numbers another system does not share. */
	static const char *const names[MOST_SIGNAL + 1] = {[SIGUSR1] = "--signal=USR1",
							   [SIGUSR2] = "--signal=USR2",
							   [SIGCONT] = "--signal=CONT",
							   [SIGSTOP] = "--signal=STOP",
							   [SIGTSTP] = "--signal=TSTP"};
	char option[32];

	for (int number = 1; number <= MOST_SIGNAL && !m->killing; number++) {
		if (!(m->pending & UINT64_C(1) << number))
			continue;
		snprintf(option, sizeof(option), "--signal=%d", number);
		if (ASK(m, true, "kill", names[number] ? names[number] : option,
			m->container->name))
			m->pending &= ~(UINT64_C(1) << number);
	}
}

/* Gives the client's wait status. */
static int await_client(struct monitor *m, int signals)
{
	/* The commands of a live sandbox have their own accounts. */
	const bool samples = !plan_is_live(&m->run->plan);
	struct caught caught;
	int status = SIGKILL;

	while (waitpid(m->client, &status, WNOHANG) == 0) {
		if (m->killing) {
			kill(m->client, SIGKILL);
			waitpid(m->client, &status, 0);
			break;
		}
		struct pollfd polled[] = {{m->run->command.channel, POLLIN, 0},
					  {signals, POLLIN, 0},
					  {link_fd(&m->link), POLLIN, 0}};
		const int64_t due = clock_after(m->pending ? RETRY_MS : samples ? SAMPLE_MS : -1);

		poll(polled, 3, clock_poll_timeout(MIN(due, m->link.look_due)));
		if (samples)
			docker_sample_usage(&m->usage);
		m->link_failed = !link_serve(&m->link, m->run, m->usage.id);
		m->killing |= m->link_failed;
		while (signals_next(signals, &caught))
			;
		if (!hear_supervisor(m))
			deliver_signals(m);
	}
	m->client = 0;
	if (m->link.is_up)
		link_serve(&m->link, m->run, m->usage.id);
	return status;
}

/* An engine says 128 + N for a signal and for such an exit code alike. */
static void set_ending(struct monitor *m, int code, bool out_of_memory)
{
	int number = code - 128;

	m->done.value = (code & 0xff) << 8;
	if (number > 0 && number <= MOST_SIGNAL &&
	    (m->asked & UINT64_C(1) << number || (out_of_memory && number == SIGKILL)))
		m->done.value = number;
	if (out_of_memory)
		m->done.limit_hit = GUARANTEE_MEMORY;
	else if (number == SIGXCPU && m->run->plan.cpu_time_ms)
		m->done.limit_hit = GUARANTEE_CPU_TIME;
}

/* The client's own failures look like the command's, so the engine is asked which it was. */
static int find_ending(struct monitor *m, sbx_error **err)
{
	static const char format[] = "--format={{.State.Status}} {{.State.ExitCode}} "
				     "{{.State.OOMKilled}} {{.State.Error}}";
	struct pollfd outputs[] = {{STDOUT_FILENO, 0, 0}, {STDERR_FILENO, 0, 0}};
	char status[32] = "", code[16] = "", out_of_memory[8] = "", error[256] = "";

	if (!ASK(m, false, "container", "inspect", format, m->container->name))
		return error_set(err, SBX_ESETUP, "the engine lost the container: %s",
				 docker_complaint(&m->call));
	if (sscanf(buf_text(&m->call.output[0]), "%31s %15[0-9-] %7s %255[^\n]", status, code,
		   out_of_memory, error) == 3 &&
	    (strcmp(status, "exited") == 0 || strcmp(status, "stopped") == 0))
		/* Podman may only say so by a file in the working directory. */
		set_ending(m, (int)strtol(code, NULL, 10),
			   strcmp(out_of_memory, "true") == 0 ||
				   (m->settings.podman && access("oom", F_OK) == 0));
	else if (strcmp(status, "running") == 0 && poll(outputs, 2, 0) > 0)
		m->done.value = SIGPIPE; /* an output has lost its reader */
	else
		return error_set(err, SBX_ESETUP, "the engine failed to run the container: %s%s",
				 *error ? "" : "it was left ", *error ? error : status);
	return 0;
}

static int run_container(struct monitor *m, sbx_error **err)
{
	const bool is_linked = link_is_needed(&m->run->plan);
	int signals = signals_catch(false), status;
	struct termios modes;
	bool has_modes = m->terminal && tcgetattr(STDIN_FILENO, &modes) == 0;

	if (signals < 0 || (m->client = fork()) < 0)
		return error_errno(err, SBX_ESETUP, "cannot start a process");
	if (m->client == 0)
		become_client(m);
	if (!is_linked)
		channel_send(m->run->command.channel, &(struct message){.type = MESSAGE_READY});
#ifdef __linux__
	if (!is_linked && m->run->command.event_requests >= 0)
		m->link.look_due = clock_now();
#endif
	status = await_client(m, signals);
	m->done.cpu_us = m->usage.cpu_us;
	m->done.max_rss_kb = m->usage.peak_kb;
	if (m->usage.out_of_processes && m->run->plan.processes)
		m->done.limit_hit = GUARANTEE_PROCESSES;
	/* A client that is killed leaves the terminal raw. */
	if (has_modes && WIFSIGNALED(status))
		tcsetattr(STDIN_FILENO, TCSANOW, &modes);
	if (m->link_failed)
		return error_set(err, SBX_ESETUP,
				 "cannot admit the container's init on its socket");
	if (m->killing)
		return 0;
	m->done.value = 0;
	if (status != 0 || m->terminal)
		TRY(find_ending(m, err));
	if (is_linked && !m->link.is_up)
		return link_refuse(&m->run->plan,
				   "the container cannot reach a socket of the host's, as "
				   "when the engine runs in a virtual machine",
				   err);
	return 0;
}

/* Removes the container and its masks. False if the container may remain. */
static bool remove_container(struct monitor *m)
{
	struct container *container = m->container;

	/* The engine may still be busy with a request of the client that was just killed. */
	for (int i = 0; i < REMOVAL_TRIES && container->existence != CONTAINER_ABSENT; i++) {
		if (ASK(m, false, "rm", "--force", "--volumes", container->name,
			m->settings.podman ? "--time=0" : NULL) ||
		    engine_said(m, "no such container"))
			set_existence(m, CONTAINER_ABSENT);
		else
			poll(NULL, 0, RETRY_MS);
	}
	for (int i = 0; i < REMOVAL_TRIES && container->masks[0]; i++)
		if (folder_remove(AT_FDCWD, container->masks, -1))
			container->masks[0] = '\0';
	watchdog_copy(m->run, container->masks, 1);
	return container->existence == CONTAINER_ABSENT;
}

bool docker_clear_away(struct run *run)
{
	struct monitor m = {
		.run = run, .container = run->backend, .settings = docker_settings(&run->plan)};

	if (m.container->existence == CONTAINER_REQUESTED)
		poll(NULL, 0, CREATION_MS);
	const bool removed = remove_container(&m);
	docker_call_clear(&m.call);
	return removed;
}

void docker_monitor(struct run *run)
{
	struct monitor m = {.run = run,
			    .container = run->backend,
			    .settings = docker_settings(&run->plan),
			    .terminal = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
					isatty(STDERR_FILENO),
			    .job = getpgrp(),
			    .link = {-1, -1, .diagnostics = -1, .look_due = CLOCK_NEVER},
			    .done = {.type = MESSAGE_DONE, .value = SIGKILL}};
	sbx_error *err = NULL;

	/* Whatever kills the host's whole process group must leave the monitor to clean up. */
	if (run->command.terminal >= 0)
		setpgid(0, 0);
	else
		setsid();
	snprintf(m.container->name, sizeof(m.container->name), "sbx-%d-%" PRIx64, (int)getpid(),
		 (uint64_t)clock_now());
	int rc = create(&m, &err);
	const bool started = rc == 0 && !hear_supervisor(&m);
	if (started)
		rc = run_container(&m, &err);
	rc = resource_error_report(rc, m.resource_error, "cannot watch the container", &err);
	if (!remove_container(&m) && (rc == 0 || started)) {
		error_free(err);
		err = NULL;
		rc = error_set(&err, SBX_ESETUP, "the engine cannot remove the container %s: %s",
			       m.container->name, docker_complaint(&m.call));
	}
	targets_remove(run);
	if (rc < 0) {
		m.done = (struct message){.type = MESSAGE_FAILED, .error = rc};
		snprintf(m.done.text, sizeof(m.done.text), "%s", err->message);
	}
	channel_send(run->command.channel, &m.done);
	_exit(0);
}
