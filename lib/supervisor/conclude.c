/* Working out how a run ended, from what the supervisor saw and what init told it. */
#include <errno.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "events/infer.h"
#include "protocol/wire.h"
#include "supervisor/supervisor.h"

/* The command does not wait for the supervisor, so it may have started while that was failing. */
static bool had_started(struct supervisor *s)
{
	struct message message;

	while (!s->started && channel_receive(s->run->channel, &message, NULL) > 0)
		s->started = message.type == MESSAGE_READY;
	return s->started && !s->run->plan.is_probe;
}

static int find_failure(struct supervisor *s, sbx_error **err)
{
	/* Before the command starts, only a program of the back end's can have written there. */
	const char *said = buf_text(&s->run->report.output[1]);

	if (s->failure.type && s->failure.error >= 0)
		s->failure.error = had_started(s) ? SBX_EHELPER : SBX_ESETUP;
	errno = s->failure.value;
	if (s->failure.type)
		return error_set(err, s->failure.error, "%s", s->failure.text);
	if (!s->started && s->imposed == SBX_OUTCOME_EXITED)
		return error_set(err, SBX_ESETUP, "the sandbox died while it was being built%s%.*s",
				 *said ? ": " : "", (int)strcspn(said, "\n"), said);
	if (!s->done.type && s->run->ops->monitor)
		return error_set(err, SBX_EHELPER, "sbx-helper died%s",
				 s->cleared_away ? "" : ", and its container may remain");
	if (!s->done.type && s->init_exited && s->imposed == SBX_OUTCOME_EXITED)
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

static void report_ending(const struct supervisor *s, struct report *report)
{
	const struct message *done = &s->done;
	/* If init said nothing, it was killed and took the command with it. */
	const int status = done->type ? done->value : SIGKILL;
	const int hit = s->usage.hit ? (int)s->usage.hit : done->limit_hit;
	const bool ran =
		s->imposed != SBX_OUTCOME_NOT_FOUND && s->imposed != SBX_OUTCOME_NOT_EXECUTABLE;
	const char *limit = blame_status(s->run, status, done->command_cpu_us);
	const bool ended_by_limit = !s->exited || s->limit_was_hit || limit;

	if (hit)
		limit = guarantee_names[hit];
	report->exit_code = ran && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
	report->signal = ran && WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	report->outcome = report->signal ? SBX_OUTCOME_SIGNALED : SBX_OUTCOME_EXITED;
	if (s->imposed != SBX_OUTCOME_EXITED)
		report->outcome = s->imposed;
	else if (limit && report->exit_code != 0 && ended_by_limit)
		report->outcome = SBX_OUTCOME_LIMIT;
	report->limit = s->imposed == SBX_OUTCOME_TIMEOUT ? "limits.timeout" : (char *)limit;
	report->cpu_us = done->cpu_us;
	report->max_rss_kb = MAX(done->max_rss_kb, s->usage.peak_kb);
	report->leftovers = MAX(done->leftovers, 0);
}

int conclude(struct supervisor *s, sbx_error **err)
{
	struct run *run = s->run;
	struct report *report = &run->report;

	if (!streams_finish(&s->streams))
		return error_nomem(err);
	TRY(find_failure(s, err));
	if (!s->started && run->control >= 0)
		wire_send(run->control, FRAME_STARTED, 0, NULL, 0);
	report_ending(s, report);
	if (run->ops->amend_report)
		run->ops->amend_report(report);
	for (const struct buf *output = report->output; output < report->output + 2; output++) {
		if (!report->limit && report_status(report) != 0)
			report->limit = (char *)blame_output(run, buf_text(output));
		if (run->tree.count && !report->observed)
			infer_denials(&run->denials, output->data, output->length);
		else if (run->tree.count && run->plan.access.secrets)
			infer_secrets(&run->denials, &(struct attempt){0}, run->command.cwd,
				      output->data, output->length);
	}
	denial_log_close(&run->denials);
	return report->events.bytes.failed ? error_nomem(err) : 0;
}
