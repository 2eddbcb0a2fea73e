/* Working out how a run ended, from what the supervisor saw and what init told it. */
#include <errno.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "events/audit.h"
#include "events/infer.h"
#include "protocol/wire.h"
#include "supervisor/ask.h"
#include "supervisor/supervisor.h"
#include "util/clock.h"

/* The command does not wait for the supervisor, so it may have started while that was failing. */
static bool had_started(const struct run *run, struct command *command)
{
	struct message message;

	while (!command->started && channel_receive(command->channel, &message, NULL) > 0)
		command->started = message.type == MESSAGE_READY;
	return command->started && !run->plan.is_probe;
}

static int find_failure(const struct supervisor *s, struct command *command, sbx_error **err)
{
	/* Before the command starts, only a program of the back end's can have written there. */
	const char *said = buf_text(&command->report.output[1]);

	if (command->failure.type && command->failure.error >= 0)
		command->failure.error = had_started(s->run, command) ? SBX_EHELPER : SBX_ESETUP;
	errno = command->failure.value;
	if (command->failure.type)
		return error_set(err, command->failure.error, "%s", command->failure.text);
	if (!command->started && command->imposed == SBX_OUTCOME_EXITED && command->serial)
		return error_set(err, SBX_ESETUP, "the command was killed before it started");
	if (command->serial)
		return 0;
	if (!command->started && command->imposed == SBX_OUTCOME_EXITED)
		return error_set(err, SBX_ESETUP, "the sandbox died while it was being built%s%.*s",
				 *said ? ": " : "", (int)strcspn(said, "\n"), said);
	if (!command->done.type && s->run->ops->monitor)
		return error_set(err, SBX_EHELPER, "sbx-helper died%s",
				 s->cleared_away ? "" : ", and its container may remain");
	if (!command->done.type && s->init_exited && command->imposed == SBX_OUTCOME_EXITED)
		return error_set(err, SBX_EHELPER,
				 "the sandbox could not say how the command ended");
	return 0;
}

/* The resource limit that explains how the command ended, or NULL. */
static const char *blame_status(const struct run *run, int status, int64_t command_cpu_us)
{
	const struct sandbox_plan *plan = &run->plan;
	int signal_number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

	/* A shell passes a child's death on as 128 + the signal. */
	if (WIFEXITED(status) && WEXITSTATUS(status) > 128)
		signal_number = WEXITSTATUS(status) - 128;
	if (plan->file_size && signal_number == SIGXFSZ)
		return guarantee_names[GUARANTEE_FILE_SIZE];
	/* Not to the second: the kernel counts by ticks, which can run ahead of the time used. */
	if (plan->cpu_time_ms && (signal_number == SIGXCPU || signal_number == SIGKILL) &&
	    command_cpu_us >= run_cpu_seconds(run) * (signal_number == SIGXCPU ? 100000 : 900000))
		return guarantee_names[GUARANTEE_CPU_TIME];
	return NULL;
}

/* A limit that makes calls fail leaves no trace but the command's complaint. NULL if none. */
static const char *blame_output(const struct run *run, const char *text)
{
	const struct sandbox_plan *plan = &run->plan;

	if (plan->open_files && strcasestr(text, "too many open files"))
		return guarantee_names[GUARANTEE_OPEN_FILES];
	if (plan->file_size && strcasestr(text, "file too large"))
		return guarantee_names[GUARANTEE_FILE_SIZE];
	if (plan->processes && (strcasestr(text, "can't fork") || strcasestr(text, "cannot fork")))
		return guarantee_names[GUARANTEE_PROCESSES];
	if (plan->memory && run->ops->memory_is_rlimit &&
	    (strcasestr(text, "cannot allocate") || strcasestr(text, "out of memory") ||
	     strcasestr(text, "memory exhausted") || strstr(text, "MemoryError")))
		return guarantee_names[GUARANTEE_MEMORY];
	return NULL;
}

static void report_ending(const struct run *run, struct command *command)
{
	struct report *report = &command->report;
	const struct message *done = &command->done;
	/* If init said nothing, it was killed and took the command with it. */
	const int status = done->type ? done->value : SIGKILL;
	const int hit = command->usage.hit ? (int)command->usage.hit : done->limit_hit;
	const bool ran = command->imposed != SBX_OUTCOME_NOT_FOUND &&
			 command->imposed != SBX_OUTCOME_NOT_EXECUTABLE;
	const char *limit = blame_status(run, status, done->command_cpu_us);
	const bool ended_by_limit = !command->exited || command->limit_was_hit || limit;

	if (hit)
		limit = guarantee_names[hit];
	report->exit_code = ran && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
	report->signal = ran && WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	report->outcome = report->signal ? SBX_OUTCOME_SIGNALED : SBX_OUTCOME_EXITED;
	if (command->imposed != SBX_OUTCOME_EXITED)
		report->outcome = command->imposed;
	else if (limit && report->exit_code != 0 && ended_by_limit)
		report->outcome = SBX_OUTCOME_LIMIT;
	report->limit = command->imposed == SBX_OUTCOME_TIMEOUT ? "limits.timeout" : (char *)limit;
	report->cpu_us = done->cpu_us;
	report->max_rss_kb = MAX(done->max_rss_kb, command->usage.peak_kb);
	report->leftovers = MAX(done->leftovers, 0);
}

int conclude(const struct supervisor *s, struct command *command, sbx_error **err)
{
	const struct run *run = s->run;
	struct report *report = &command->report;

	command->over = true;
	ask_serve(s->run, command);
	if (command->serial)
		report->wall_us = clock_now() - command->began;
	if (!streams_finish(command))
		return error_nomem(err);
	TRY(find_failure(s, command, err));
	if (!command->started && command->control >= 0)
		wire_send(command->control, FRAME_STARTED, 0, NULL, 0);
	report_ending(run, command);
	if (run->ops->amend_report && !command->serial)
		run->ops->amend_report(report);
	for (const struct buf *output = report->output; output < report->output + 2; output++) {
		if (!report->limit && report_status(report) != 0)
			report->limit = (char *)blame_output(run, buf_text(output));
		if (run->tree.count && !report->observed)
			infer_denials(&command->denials, output->data, output->length);
		else if (run->tree.count && run->plan.access.secrets)
			infer_secrets(&command->denials, &(struct attempt){0}, command->plan.cwd,
				      output->data, output->length);
	}
	denial_log_close(&command->denials);
	return report->events.bytes.failed ? error_nomem(err) : 0;
}

void conclude_record(const struct run *run, struct command *command, const sbx_error *error)
{
	const struct audit_entry entry = {.plan = &run->plan,
					  .command = &command->plan,
					  .report = error ? NULL : &command->report,
					  .outcome = error ? "error" : NULL,
					  .error = error,
					  .changed = &command->report};
	sbx_error *unwritten = NULL;

	if (error) {
		command->report.cause = errno;
		command->report.error = error->code;
		command->report.message = (char *)error->message;
	}
	/* A run that failed has no list of denials, but still has its events. */
	denial_log_queue(&command->denials, SIZE_MAX);
	/* The helper writes the record, so that a run has one even if its host is killed. */
	if (command->log >= 0 && audit_append(command->log, &entry, &unwritten) < 0)
		command_warn(command, unwritten->message);
	error_free(unwritten);
}
