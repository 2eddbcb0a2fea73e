#include "denial/log.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "denial/grant.h"
#include "util/array.h"

enum {
	MOST_OF_A_KIND = 256
};

/* Attempts that programs make as a matter of course, and shrug off. */
static const struct {
	sbx_op op;
	const char *pattern;
} routine_targets[] = {
	{SBX_OP_WRITE, "*/__pycache__"},
	{SBX_OP_WRITE, "*/__pycache__/*"},
	{SBX_OP_WRITE, "*/.*_history"},
	{SBX_OP_WRITE, "*/.*_history-*.tmp"},
	{SBX_OP_WRITE, "*/.lesshs[tQ]"},
	{SBX_OP_WRITE, "*/.viminf*"},
	{SBX_OP_WRITE, "*/.wget-hsts"},
	{SBX_OP_WRITE, "*/hsperfdata_*"},
	{SBX_OP_WRITE, "*/.npm/_logs*"},
	{SBX_OP_WRITE, "*/.npm/_update-notifier-last-checked"},
	{SBX_OP_WRITE, "*/.cargo"},
	{SBX_OP_WRITE, "*/.cargo/.global-cache*"},
	{SBX_OP_WRITE, "*/.cargo/.package-cache*"},
	{SBX_OP_WRITE, "*/.config/go/telemetry*"},
	{SBX_OP_WRITE, "*/.cache/gdb*"},
	{SBX_OP_WRITE, "*/fontconfig/*"},
	{SBX_OP_READ, "/proc/*"},
	{SBX_OP_READ, "/sys/*"},
	{SBX_OP_SOCKET, "*/run/nscd/socket"},
	{SBX_OP_SOCKET, "/run/systemd/userdb/*"},
	{SBX_OP_SOCKET, "/run/systemd/journal/*"},
	{SBX_OP_SOCKET, "/var/lib/sss/pipes/nss"},
	{SBX_OP_SOCKET, "/dev/log"},
};

static bool is_routine(const struct attempt *attempt, sbx_op op, const char *target)
{
	for (size_t i = 0; i < ARRAY_SIZE(routine_targets); i++)
		if (routine_targets[i].op == op &&
		    fnmatch(routine_targets[i].pattern, target, 0) == 0)
			return true;
	return attempt->optional;
}

static bool same_text(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

/* Counts the attempt. Yields its denial if that is new, and so still lacks a grant. */
static struct sbx_denial *count(struct denial_log *log, const struct attempt *attempt, sbx_op op,
				const char *target)
{
	bool routine = is_routine(attempt, op, target);
	struct report *report = log->report;
	struct sbx_denial *denial = NULL;
	char *copy;

	for (size_t i = report->denial_count; i-- > 0;) {
		struct sbx_denial *known = &report->denials[i];

		if (known->op == op && known->routine == routine &&
		    strcmp(known->target, target) == 0 &&
		    same_text(known->program, attempt->program)) {
			known->count++;
			return NULL;
		}
	}
	copy = log->kept[routine] < MOST_OF_A_KIND ? strdup(target) : NULL;
	if (copy)
		denial = report_new_denial(report);
	if (!denial) {
		free(copy);
		log->dropped += !routine;
		return NULL;
	}
	log->kept[routine]++;
	*denial = (struct sbx_denial){.op = op, .count = 1, .routine = routine, .target = copy};
	denial->program = attempt->program ? strdup(attempt->program) : NULL;
	return denial;
}

bool denial_holds(const struct denial_log *log, enum act act, const char *path)
{
	struct verdict verdict = judge_path(log->plan, log->view, act, path);

	char host[PATH_MAX];
	struct stat st;

	if (verdict.allowed || !verdict.enforced || !view_to_host(log->view, path, host))
		return false;
	/* A store's files are read-only by their mode too, which their owner could change. */
	if (act > ACT_EXEC && verdict.rule && verdict.rule->source == FROM_MOUNT)
		return (lstat(host, &st) == 0) != (act == ACT_CREATE || act == ACT_MKDIR);
	return judge_host_permits(act, host);
}

void denial_log_path(struct denial_log *log, const struct attempt *attempt, enum act act,
		     const char *path)
{
	struct verdict verdict = judge_path(log->plan, log->view, act, path);
	struct sbx_denial *denial;
	sbx_op op = SBX_OP_WRITE;

	if (act == ACT_READ)
		op = SBX_OP_READ;
	else if (act == ACT_EXEC)
		op = SBX_OP_EXEC;
	else if (act == ACT_CONNECT)
		op = SBX_OP_SOCKET;
	denial = count(log, attempt, op, path);
	if (denial)
		denial->grant =
			grant_for_path(log->plan, log->view, act, path, &verdict, &(int){0});
}

void denial_log_other(struct denial_log *log, const struct attempt *attempt, sbx_op op,
		      const char *target, const char *grant)
{
	struct sbx_denial *denial = count(log, attempt, op, target);

	if (denial && grant)
		denial->grant = strdup(grant);
}

void denial_log_close(struct denial_log *log)
{
	if (log->dropped)
		strv_addf(&log->report->warning, "denials: %" PRId64 " more are not listed",
			  log->dropped);
}
