/* The monitor: creates the container, attaches to it, asks how it ended, and removes it. */
#include "backend/docker/monitor.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "backend/docker/container_init.h"
#include "protocol/channel.h"
#include "supervisor/run.h"
#include "supervisor/signals.h"
#include "supervisor/targets.h"
#include "supervisor/watchdog.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/resolve.h"
#include "util/resource_error.h"

enum {
	PATIENCE_MS = 15000,
	CREATION_MS = 3000,
	RETRY_MS = 50,
	SAMPLE_MS = 20,
	MOST_SIGNAL = 63
};

struct monitor {
	struct run *run;
	const struct sandbox_plan *plan;
	int channel;
	bool terminal; /* the container gets one */
	pid_t job;     /* the host's process group */
	struct docker_usage usage;
	struct docker_call call; /* the last one */
	pid_t client;		 /* the engine's program that carries the streams, or 0 */
	uint64_t pending;	 /* a set of signals that the container has yet to get */
	uint64_t asked;		 /* and of all that were asked for */
	bool terminating;
	bool killing;
	int resource_error; /* that kept us from hearing the supervisor */
	struct message done;
};

/* The watchdog has a copy. */
static struct {
	char name[48];
	enum existence {
		ABSENT,
		REQUESTED, /* the engine's program may be creating it still */
		MAY_EXIST
	} existence;
} container;

static void set_existence(const struct monitor *k, enum existence existence)
{
	container.existence = existence;
	watchdog_copy(k->run, &container, sizeof(container));
}

static void want_signal(struct monitor *k, int number)
{
	if (number == SIGWINCH && k->terminal && k->client)
		kill(k->client, number);
	else if (number > 0 && number <= MOST_SIGNAL)
		k->pending |= UINT64_C(1) << number;
	k->asked |= k->pending;
}

/* True once the run is to end without more ado. */
static bool listen_to_supervisor(void *monitor)
{
	struct monitor *k = monitor;
	struct message message;
	int got;

	while ((got = channel_receive(k->channel, &message, NULL)) > 0) {
		k->terminating |= message.type == MESSAGE_TERMINATE;
		k->killing |= message.type == MESSAGE_KILL;
		if (message.type != MESSAGE_KILL)
			want_signal(k, message.type == MESSAGE_TERMINATE ? SIGTERM : message.value);
	}
	resource_error_unless(&k->resource_error, got >= 0);
	k->killing |= got < 0 || (k->terminating && !k->client);
	return k->killing;
}

static bool call_engine(struct monitor *k, struct docker_call call, bool interruptible)
{
	docker_call_clear(&k->call);
	k->call = call;
	k->call.gives_up = interruptible ? listen_to_supervisor : NULL;
	k->call.context = k;
	k->call.watched = k->channel;
	return docker_call(&k->call);
}

static bool ask(struct monitor *k, const char *const *argv, bool interruptible)
{
	return call_engine(k,
			   (struct docker_call){.argv = argv,
						.env = strv_items(&k->plan->engine_env),
						.deadline = clock_after(PATIENCE_MS)},
			   interruptible);
}

static bool engine_said(const struct monitor *k, const char *phrase)
{
	return strcasestr(buf_text(&k->call.output[1]), phrase);
}

/* A file without a name, which nobody else can read or replace. */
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

static int explain_no_container(struct monitor *k, sbx_error **err)
{
	const struct sandbox_plan *plan = k->plan;
	char cause[512];

	snprintf(cause, sizeof(cause), "%s", docker_complaint(&k->call));
	if (!ask(k, WORDS(plan->engine, "image", "inspect", "--", plan->image), true) &&
	    (engine_said(k, "no such image") || engine_said(k, "image not known"))) {
		set_existence(k, ABSENT);
		return error_set(err, SBX_EPOLICY, "docker.image: %s is missing, and %s%s",
				 plan->image, plan->pull ? "cannot be pulled: " : "docker.pull is ",
				 plan->pull ? cause : "never");
	}
	return error_set(err, SBX_ESETUP, "the engine cannot create the container: %s", cause);
}

/* From submit(): the engine has other files than we do, as when we are in a container too. */
enum {
	HELPER_UNSEEN = 1
};

static int submit(struct monitor *k, const struct docker_line *line, const int *files,
		  sbx_error **err)
{
	bool ok;

	set_existence(k, REQUESTED);
	/* It may have an image to pull, so only the run's own timeout bounds it. */
	ok = call_engine(k,
			 (struct docker_call){.argv = strv_items(&line->argv),
					      .env = strv_items(&line->env),
					      .files = files,
					      .deadline = CLOCK_NEVER},
			 true);
	set_existence(k, MAY_EXIST);
	if (k->killing)
		return 0;
	if (!ok && k->plan->helper && engine_said(k, k->plan->helper))
		return HELPER_UNSEEN;
	if (!ok)
		return explain_no_container(k, err);
	snprintf(k->usage.id, sizeof(k->usage.id), "%.*s",
		 (int)strspn(buf_text(&k->call.output[0]), "0123456789abcdef"),
		 buf_text(&k->call.output[0]));
	if (engine_said(k, "discarded") || engine_said(k, "limits are not supported"))
		return error_set(err, SBX_EUNSUPPORTED,
				 "fail-closed: the engine dropped a limit: %s",
				 buf_text(&k->call.output[1]));
	return 0;
}

/* The engine goes by name, and another run may have made a source a link while it was creating. */
static int check_sources(const struct docker_layout *layout, sbx_error **err)
{
	struct resolved now;

	for (size_t i = 0; i < layout->count; i++) {
		const char *source = layout->mounts[i].source;

		if (layout->mounts[i].access != DOCKER_MASKED &&
		    (resolve("/", source, NULL, &now) != 0 || strcmp(now.path, source) != 0))
			return error_set(err, SBX_ESETUP,
					 "%s changed while the container was created", source);
	}
	return 0;
}

static int request(struct monitor *k, const struct docker_layout *layout, sbx_error **err)
{
	const struct docker_launch launch = {container.name, docker_masks_folder(), k->terminal};
	int files[DOCKER_FILES] = {-1, -1};
	struct docker_line line = {0};
	struct buf profile = {0};
	int rc = docker_spell(k->plan, &k->run->command, layout, &launch, &line, err);

	if (rc == 0 && !docker_profile(k->plan, &profile))
		rc = error_nomem(err);
	if (rc == 0 &&
	    ((files[0] = hand_over(&line.variables)) < 0 || (files[1] = hand_over(&profile)) < 0))
		rc = error_errno(err, SBX_ESETUP, "cannot write a temporary file");
	run_debug(k->run, "create the container %s from %s", container.name, k->plan->image);
	if (rc == 0)
		rc = submit(k, &line, files, err);
	for (int i = 0; i < DOCKER_FILES; i++)
		fd_close(&files[i]);
	buf_clear(&profile);
	docker_line_clear(&line);
	return rc;
}

static int request_with_init(struct monitor *k, const struct docker_layout *layout, sbx_error **err)
{
	static char helper[PATH_MAX];
	const char *program = container_init_program();
	int rc = HELPER_UNSEEN;

	if (program && !realpath(program, helper))
		return error_errno(err, SBX_ESETUP, "cannot find sbx-helper's own file");
	k->run->plan.helper = helper;
	if (program)
		rc = request(k, layout, err);
	k->run->plan.helper = NULL;
	if (rc != HELPER_UNSEEN)
		return rc;
	if (k->plan->setting[KEY_LINGER])
		channel_send(
			k->channel,
			&(struct message){.type = MESSAGE_WARNING,
					  .text = "limits.linger: the container cannot run this "
						  "sbx-helper, so whatever the command leaves "
						  "running is killed at once"});
	return request(k, layout, err);
}

static int create(struct monitor *k, sbx_error **err)
{
	struct docker_layout layout;
	int rc = docker_lay_out(k->plan, &k->run->command, &k->run->tree, &layout, err);

	if (rc == 0)
		rc = targets_make(k->run, &layout.absent, err);
	if (rc == 0)
		rc = docker_masks_make(k->run, &layout, err);
	for (size_t i = 0; rc == 0 && i < layout.count; i++)
		run_debug(k->run, "mount %s at %s", layout.mounts[i].source,
			  layout.mounts[i].target);
	if (rc == 0)
		rc = request_with_init(k, &layout, err);
	if (rc == 0)
		rc = check_sources(&layout, err);
	docker_layout_clear(&layout);
	return rc;
}

static _Noreturn void become_client(const struct monitor *k)
{
	/* Docker cannot turn detaching off, so it gets keys that nobody types. */
	const char *keys = k->plan->podman
				   ? "--detach-keys="
				   : "--detach-keys=ctrl-^,ctrl-],ctrl-^,ctrl-@,ctrl-],ctrl-_";
	const char *const *argv =
		WORDS(k->plan->engine, "start", "--attach", "--interactive", keys, container.name);

	/* On a terminal it learns of a new size, and is subject to job control, as a command is. */
	if (k->run->terminal >= 0)
		setpgid(0, k->job);
	else if (k->run->command.pty && setsid() >= 0)
		ioctl(STDIN_FILENO, TIOCSCTTY, 0);
	signals_reset();
	signals_unblock_all();
	execve(argv[0], (char *const *)argv, (char *const *)strv_items(&k->plan->engine_env));
	_exit(1);
}

/* The engine refuses until the container runs, and the signal then stays pending. */
static void deliver(struct monitor *k)
{
	for (int number = 1; number <= MOST_SIGNAL && !k->killing; number++) {
		/* The container is Linux, whose numbers another system does not share. */
		static const char *const names[MOST_SIGNAL + 1] = {[SIGUSR1] = "USR1",
								   [SIGUSR2] = "USR2",
								   [SIGCONT] = "CONT",
								   [SIGSTOP] = "STOP",
								   [SIGTSTP] = "TSTP"};
		char option[32];

		if (!(k->pending & UINT64_C(1) << number))
			continue;
		if (names[number])
			snprintf(option, sizeof(option), "--signal=%s", names[number]);
		else
			snprintf(option, sizeof(option), "--signal=%d", number);
		if (ask(k, WORDS(k->plan->engine, "kill", option, container.name), true))
			k->pending &= ~(UINT64_C(1) << number);
	}
}

/* Gives the client's wait status. */
static int attend(struct monitor *k, int signals)
{
	struct pollfd polled[] = {{k->channel, POLLIN, 0}, {signals, POLLIN, 0}};
	struct caught caught;
	int status = SIGKILL;

	while (waitpid(k->client, &status, WNOHANG) == 0) {
		if (k->killing) {
			kill(k->client, SIGKILL);
			waitpid(k->client, &status, 0);
			break;
		}
		poll(polled, 2, k->pending ? RETRY_MS : SAMPLE_MS);
		docker_usage_sample(&k->usage);
		while (signals_next(signals, &caught))
			;
		if (!listen_to_supervisor(k))
			deliver(k);
	}
	k->client = 0;
	return status;
}

/* An engine says 128 + N for a signal and for such an exit code alike. */
static void note_ending(struct monitor *k, int code, bool out_of_memory)
{
	int number = code - 128;

	k->done.value = (code & 0xff) << 8;
	if (number > 0 && number <= MOST_SIGNAL &&
	    (k->asked & UINT64_C(1) << number || (out_of_memory && number == SIGKILL)))
		k->done.value = number;
	if (out_of_memory)
		k->done.limit_hit = GUARANTEE_MEMORY;
	else if (number == SIGXCPU && k->plan->cpu_time_ms)
		k->done.limit_hit = GUARANTEE_CPU_TIME;
}

static bool lost_its_reader(void)
{
	struct pollfd outputs[] = {{STDOUT_FILENO, 0, 0}, {STDERR_FILENO, 0, 0}};

	return poll(outputs, 2, 0) > 0;
}

/* The client's own failures look like the command's, so the engine is asked which it was. */
static int find_ending(struct monitor *k, sbx_error **err)
{
	static const char format[] = "--format={{.State.Status}} {{.State.ExitCode}} "
				     "{{.State.OOMKilled}} {{.State.Error}}";
	char status[32] = "", code[16] = "", out_of_memory[8] = "", error[256] = "";

	if (!ask(k, WORDS(k->plan->engine, "container", "inspect", format, container.name), false))
		return error_set(err, SBX_ESETUP, "the engine lost the container: %s",
				 docker_complaint(&k->call));
	if (sscanf(buf_text(&k->call.output[0]), "%31s %15[0-9-] %7s %255[^\n]", status, code,
		   out_of_memory, error) == 3 &&
	    (strcmp(status, "exited") == 0 || strcmp(status, "stopped") == 0))
		note_ending(k, (int)strtol(code, NULL, 10),
			    strcmp(out_of_memory, "true") == 0 ||
				    (k->plan->podman && access(DOCKER_OOM_MARK, F_OK) == 0));
	else if (strcmp(status, "running") == 0 && lost_its_reader())
		k->done.value = SIGPIPE;
	else
		return error_set(err, SBX_ESETUP, "the engine failed to run the container: %s%s",
				 *error ? "" : "it was left ", *error ? error : status);
	return 0;
}

static int run_container(struct monitor *k, sbx_error **err)
{
	int signals = signals_catch(false), status;
	struct termios modes;
	bool has_modes = k->terminal && tcgetattr(STDIN_FILENO, &modes) == 0;

	if (signals < 0 || (k->client = fork()) < 0)
		return error_errno(err, SBX_ESETUP, "cannot start a process");
	if (k->client == 0)
		become_client(k);
	channel_send(k->channel, &(struct message){.type = MESSAGE_READY});
	status = attend(k, signals);
	k->done.cpu_us = k->usage.cpu_us;
	k->done.max_rss_kb = k->usage.peak_kb;
	if (k->usage.out_of_processes && k->plan->processes)
		k->done.limit_hit = GUARANTEE_PROCESSES;
	/* A client that is killed leaves the terminal raw. */
	if (has_modes && WIFSIGNALED(status))
		tcsetattr(STDIN_FILENO, TCSANOW, &modes);
	if (k->killing)
		return 0;
	if (status != 0 || k->terminal)
		return find_ending(k, err);
	k->done.value = 0;
	return 0;
}

/* The engine may still be busy with a request of the client that was just killed. */
static bool remove_container(struct monitor *k)
{
	enum {
		TRIES = 3
	};
	const char *const *argv = WORDS(k->plan->engine, "rm", "--force", "--volumes",
					container.name, k->plan->podman ? "--time=0" : NULL);

	for (int i = 0; i < TRIES && container.existence != ABSENT; i++) {
		if (ask(k, argv, false) || engine_said(k, "no such container"))
			set_existence(k, ABSENT);
		else
			poll(NULL, 0, RETRY_MS);
	}
	return container.existence == ABSENT;
}

bool docker_clear_away(struct run *run)
{
	struct monitor k = {.run = run, .plan = &run->plan, .channel = -1};
	bool removed;

	if (container.existence == REQUESTED)
		poll(NULL, 0, CREATION_MS);
	removed = remove_container(&k);
	docker_call_clear(&k.call);
	docker_masks_remove(run);
	return removed;
}

void docker_main(struct run *run)
{
	const int channel = run->channel;
	struct monitor k = {.run = run,
			    .plan = &run->plan,
			    .channel = channel,
			    .terminal = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
					isatty(STDERR_FILENO),
			    .job = getpgrp(),
			    .done = {.type = MESSAGE_DONE, .value = SIGKILL}};
	sbx_error *err = NULL;
	bool started = false;
	int rc;

	/* So that whatever kills the host's whole group leaves us to clean up. */
	if (run->terminal >= 0)
		setpgid(0, 0);
	else
		setsid();
	snprintf(container.name, sizeof(container.name), "sbx-%d-%" PRIx64, (int)getpid(),
		 (uint64_t)clock_now());
	rc = create(&k, &err);
	if (rc == 0 && !listen_to_supervisor(&k)) {
		started = true;
		rc = run_container(&k, &err);
	}
	rc = resource_error_report(rc, k.resource_error, "cannot watch the container", &err);
	if (!remove_container(&k) && (rc == 0 || started)) {
		error_free(err);
		err = NULL;
		rc = error_set(&err, SBX_ESETUP, "the engine cannot remove the container %s: %s",
			       container.name, docker_complaint(&k.call));
	}
	docker_masks_remove(run);
	targets_remove(run);
	if (rc < 0) {
		k.done = (struct message){.type = MESSAGE_FAILED, .error = rc};
		snprintf(k.done.text, sizeof(k.done.text), "%s", err->message);
	}
	channel_send(channel, &k.done);
	_exit(0);
}

void docker_recognise_no_exec(struct report *report)
{
	static const char *const openings[] = {"[FATAL tini (",
					       "ERROR (catatonit:", CONTAINER_INIT_NAME ":"};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(openings) && report->outcome == SBX_OUTCOME_EXITED &&
			   report->exit_code;
	     i++) {
		const char *text = buf_text(&report->output[i % 2]), *opening = openings[i / 2];

		if (strncmp(text, opening, strlen(opening)) != 0 || !strstr(text, " exec "))
			continue;
		report->outcome = strstr(text, "No such file") ? SBX_OUTCOME_NOT_FOUND
							       : SBX_OUTCOME_NOT_EXECUTABLE;
		report->exit_code = -1;
	}
}
