#include "events/log.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "events/git_advice.h"
#include "events/grant.h"
#include "util/array.h"

enum {
	MOST_OF_A_KIND = 256,
	FIRST_KEPT = MOST_OF_A_KIND / 2 /* the rest are the latest */
};

/* Attempts that programs make as a matter of course, and shrug off. */
static const struct target {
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
	{SBX_OP_WRITE, "*/.fontconfig"},
	{SBX_OP_WRITE, "/var/cache/fontconfig"},
	{SBX_OP_READ, "*/.*_history"},
	{SBX_OP_READ, "/proc/*"},
	{SBX_OP_READ, "/sys/*"},
	{SBX_OP_SOCKET, "*/run/nscd/socket"},
	{SBX_OP_SOCKET, "/run/systemd/userdb/*"},
	{SBX_OP_SOCKET, "/run/systemd/journal/*"},
	{SBX_OP_SOCKET, "/var/lib/sss/pipes/nss"},
	{SBX_OP_SOCKET, "/dev/log"},
};

/* Chromium makes these at each start, whatever the page. From another program they would matter. */
static const struct target browser_targets[] = {
	{SBX_OP_WRITE, "*/.cache"},
	{SBX_OP_WRITE, "*/.cache/*"},
	{SBX_OP_WRITE, "*/.config"},
	{SBX_OP_WRITE, "*/.config/*chrom*"},
	{SBX_OP_WRITE, "*/.local"},
	{SBX_OP_WRITE, "*/.local/share"},
	{SBX_OP_WRITE, "*/.local/share/pki*"},
	{SBX_OP_WRITE, "*/.pki*"},
	{SBX_OP_WRITE, "*/chrom*/extensions"},
	{SBX_OP_WRITE, "/run/user/*/dconf*"},
	{SBX_OP_SOCKET, "*/run/dbus/system_bus_socket"},
	{SBX_OP_SOCKET, "/run/user/*/bus"},
	/* It asks whether IPv6 has a route, and looks up its maker's services. */
	{SBX_OP_NETWORK, "\\[2001:4860:4860::8888]:*"},
	{SBX_OP_NETWORK, "*:53"},
};

static bool is_among(const struct target *list, size_t count, sbx_op op, const char *target)
{
	for (size_t i = 0; i < count; i++)
		if (list[i].op == op && fnmatch(list[i].pattern, target, 0) == 0)
			return true;
	return false;
}

static bool is_routine(const struct attempt *attempt, sbx_op op, const char *target)
{
	return attempt->optional ||
	       is_among(routine_targets, ARRAY_SIZE(routine_targets), op, target) ||
	       (attempt->program && fnmatch("chrom[ei]*", attempt->program, 0) == 0 &&
		is_among(browser_targets, ARRAY_SIZE(browser_targets), op, target));
}

static bool same_text(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

/* The last denial is often the one that ended the run, so an older one makes room for it. */
static void drop_one(struct denial_log *log, bool routine)
{
	struct report *report = log->report;
	size_t at = 0;

	for (size_t passed = 0; passed < FIRST_KEPT || report->denials[at].routine != routine; at++)
		passed += report->denials[at].routine == routine;
	log->dropped += routine ? 0 : report->denials[at].count;
	log->kept[routine]--;
	report_remove_denial(report, at);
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
	if (log->kept[routine] == MOST_OF_A_KIND)
		drop_one(log, routine);
	copy = strdup(target);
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
	struct verdict verdict = access_decide(log->tree, act, path);

	char host[PATH_MAX];
	struct stat st;

	if (verdict.allowed || verdict.unenforced || verdict.redacted ||
	    !tree_to_host(log->tree, path, host))
		return false;
	/* A store's files are read-only by their mode too, which their owner could change. */
	if (act > ACT_EXEC && verdict.rule && verdict.rule->source == FROM_MOUNT)
		return (lstat(host, &st) == 0) != (act == ACT_CREATE || act == ACT_MKDIR);
	return access_host_permits(act, host);
}

static void find_grant(const struct denial_log *log, struct sbx_denial *denial)
{
	const enum act act = (enum act)denial->act;
	const struct verdict verdict = access_decide(log->tree, act, denial->target);

	denial->grant = grant_for_path(log->tree, act, denial->target, &verdict, &(int){0});
}

void denial_log_path(struct denial_log *log, const struct attempt *attempt, enum act act,
		     const char *path)
{
	struct sbx_denial *denial;
	sbx_op op = SBX_OP_WRITE;

	if (act == ACT_READ)
		op = SBX_OP_READ;
	else if (act == ACT_EXEC)
		op = SBX_OP_EXEC;
	else if (act == ACT_CONNECT)
		op = SBX_OP_SOCKET;
	denial = count(log, attempt, op, path);
	if (!denial)
		return;
	denial->act = (int)act;
	/* A grant takes hundreds of calls, and most denials that come to a full log are dropped. */
	denial->grant_due = log->kept[denial->routine] == MOST_OF_A_KIND;
	if (!denial->grant_due)
		find_grant(log, denial);
}

void denial_log_other(struct denial_log *log, const struct attempt *attempt, sbx_op op,
		      const char *target, const char *grant)
{
	struct sbx_denial *denial = count(log, attempt, op, target);

	if (denial && grant)
		denial->grant = strdup(grant);
}

bool denial_is_logged(const struct denial_log *log, const char *target)
{
	for (size_t i = 0; i < log->report->denial_count; i++)
		if (!log->report->denials[i].routine &&
		    strcmp(log->report->denials[i].target, target) == 0)
			return true;
	return false;
}

/* No grant can allow one, so the denial alone would leave its reader with nothing to try. */
static void advise_on_user_namespaces(struct report *report)
{
	for (size_t i = 0; i < report->denial_count; i++) {
		const struct sbx_denial *denial = &report->denials[i];

		if (denial->op == SBX_OP_SYSCALL && strstr(denial->target, DENIAL_USER_NAMESPACE)) {
			strv_add(&report->warning,
				 "a program wanted a user namespace of its own, which no policy "
				 "allows; it is confined already, so turn its own sandbox off "
				 "(Chromium: --no-sandbox), or run the command without bwrap or "
				 "unshare");
			return;
		}
	}
}

static void advise_on_git(const struct denial_log *log)
{
	const char *advice = NULL;

	for (size_t i = 0; !advice && i < log->report->denial_count; i++)
		if ((advice = git_advice(log->tree, &log->report->denials[i])))
			strv_addf(&log->report->warning, "git could not change %s: %s",
				  log->report->denials[i].target, advice);
}

void denial_log_close(struct denial_log *log)
{
	advise_on_user_namespaces(log->report);
	advise_on_git(log);
	for (size_t i = 0; i < log->report->denial_count; i++)
		if (log->report->denials[i].grant_due)
			find_grant(log, &log->report->denials[i]);
	if (log->dropped)
		strv_addf(&log->report->warning,
			  "denials: %" PRId64
			  " more are not listed, between the first %d and the last %d",
			  log->dropped, FIRST_KEPT, MOST_OF_A_KIND - FIRST_KEPT);
}
