#include "events/log.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "access/git/guard.h"
#include "events/advice.h"
#include "events/grant.h"
#include "util/env.h"
#include "util/path.h"

enum {
	MOST_OF_A_KIND = 256,
	FIRST_KEPT = MOST_OF_A_KIND / 2 /* the rest are the latest */
};

/* Attempts that programs make routinely, and carry on without. */
static const char *const *const routine_targets[SBX_OP_SYSCALL + 1] = {
	[SBX_OP_WRITE] = WORDS(
		"*/__pycache__", "*/__pycache__/*", "*/.*_history", "*/.*_history-*.tmp",
		"*/.lesshs[tQ]", "*/.viminf*", "*/.wget-hsts", "*/hsperfdata_*", "*/.npm/_logs*",
		"*/.npm/_update-notifier-last-checked", "*/.cargo/.global-cache*",
		"*/.cargo/.package-cache*", "*/.config/go/telemetry*", "*/.cache/gdb*",
		"*/fontconfig/*", "*/.fontconfig", "/var/cache/fontconfig"),
	[SBX_OP_READ] = WORDS("*/.*_history", "/proc/*", "/sys/*"),
	[SBX_OP_SOCKET] = WORDS("*/run/nscd/socket", "/run/systemd/userdb/*",
				"/run/systemd/journal/*", "/var/lib/sss/pipes/nss", "/dev/log",
				"/run/systemd/resolve/io.systemd.Resolve"),
};

/* Chromium makes these at each start, whatever the page. From another program they would matter. */
static const char *const *const browser_targets[SBX_OP_SYSCALL + 1] = {
	[SBX_OP_WRITE] = WORDS("*/.cache", "*/.cache/*", "*/.config", "*/.config/*chrom*",
			       "*/.local", "*/.local/share", "*/.local/share/pki*", "*/.pki*",
			       "*/chrom*/extensions", "/run/user/*/dconf*"),
	[SBX_OP_SOCKET] = WORDS("*/run/dbus/system_bus_socket", "/run/user/*/bus"),
	/* Chromium asks whether IPv6 has a route, and looks up its maker's services. */
	[SBX_OP_NETWORK] = WORDS("\\[2001:4860:4860::8888]:*", "*:53"),
};

/* Cargo makes its home for a lock that it can do without. Any other .cargo is for installing. */
static bool is_cargos_home(const struct denial_log *log, const char *target)
{
	const char *home =
		log->command ? env_get(strv_items(&log->command->env), "CARGO_HOME") : NULL;

	return fnmatch("*/.cargo", target, 0) == 0 &&
	       (!home || !*home || path_within(home, target));
}

static bool is_routine(const struct denial_log *log, const struct attempt *attempt, sbx_op op,
		       const char *target)
{
	return attempt->optional || strings_match(routine_targets[op], target, 0) ||
	       (op == SBX_OP_WRITE && is_cargos_home(log, target)) ||
	       (attempt->program && fnmatch("chrom[ei]*", attempt->program, 0) == 0 &&
		(attempt->is_lookup || strings_match(browser_targets[op], target, 0)));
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
	bool routine = is_routine(log, attempt, op, target);
	struct report *report = log->report;

	for (size_t i = report->denial_count; i-- > 0;) {
		struct sbx_denial *known = &report->denials[i];

		if (known->op == op && known->routine == routine &&
		    strcmp(known->target, target) == 0 &&
		    strings_equal(known->program, attempt->program)) {
			known->count++;
			return NULL;
		}
	}
	if (log->kept[routine] == MOST_OF_A_KIND)
		drop_one(log, routine);
	char *copy = strdup(target);
	struct sbx_denial *denial = copy ? report_new_denial(report) : NULL;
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

/* Finding advice takes hundreds of calls, and most denials of a run share a few grants. */
static const char *advice_on(const struct denial_log *log, const char *grant)
{
	for (size_t i = log->report->denial_count; grant && i-- > 0;)
		if (strings_equal(log->report->denials[i].grant, grant))
			return log->report->denials[i].advice;
	return grant_advice(log->tree, grant);
}

/* Takes the grant, which may be NULL. A grant is never given without its advice. */
static void set_grant(const struct denial_log *log, struct sbx_denial *denial, char *grant)
{
	const char *advice = advice_on(log, grant);

	if (advice && !(denial->advice = strdup(advice)))
		free(grant);
	else
		denial->grant = grant;
}

static void find_grant(const struct denial_log *log, struct sbx_denial *denial)
{
	const enum act act = (enum act)denial->act;
	const struct verdict verdict = access_decide(log->tree, act, denial->target);
	struct buf rule = {0};

	access_describe(&log->plan->access, act, &verdict, &rule);
	set_grant(log, denial, grant_for_path(log->tree, act, denial->target, &verdict, &(int){0}));
	if (!denial->grant)
		grant_describe_lack(log->tree, act, denial->target, &verdict, &rule);
	denial->rule = rule.data;
	denial->grant_due = false;
}

static bool may_ask(const struct denial_log *log, const struct attempt *attempt, sbx_op op,
		    const char *target)
{
	return attempt->wait && log->questions.history && !is_routine(log, attempt, op, target) &&
	       !denial_is_logged(log, target);
}

/* True if the call waits. A call with two paths waits for one answer at a time. */
static bool ask(struct denial_log *log, const struct attempt *attempt, struct sbx_denial denial)
{
	struct question_wait *wait = attempt->wait;

	denial.count = 1;
	denial.program = (char *)attempt->program;
	if (!wait->question && !strings_equal(denial.grant, wait->settled)) {
		wait->question = questions_ask(&log->questions, &denial, &log->report->events);
		wait->is_shown = questions_show(&log->questions, wait->question, &denial);
	}
	return wait->question;
}

static bool ask_about_path(struct denial_log *log, const struct attempt *attempt, sbx_op op,
			   enum act act, const char *path)
{
	struct sbx_denial denial = {op, .target = (char *)path, .act = (int)act};

	find_grant(log, &denial);
	const bool waits = ask(log, attempt, denial);

	denial.target = NULL;
	fields_clear(denial_fields, &denial);
	return waits;
}

void denial_log_path(struct denial_log *log, const struct attempt *attempt, enum act act,
		     const char *path)
{
	const sbx_op op = act == ACT_READ      ? SBX_OP_READ
			  : act == ACT_EXEC    ? SBX_OP_EXEC
			  : act == ACT_CONNECT ? SBX_OP_SOCKET
					       : SBX_OP_WRITE;

	if (may_ask(log, attempt, op, path) && ask_about_path(log, attempt, op, act, path))
		return;
	struct sbx_denial *denial = count(log, attempt, op, path);

	if (!denial)
		return;
	denial->act = (int)act;
	/* A grant takes hundreds of calls, and most denials that come to a full log are dropped. */
	denial->grant_due = log->kept[denial->routine] == MOST_OF_A_KIND;
	if (!denial->grant_due)
		find_grant(log, denial);
}

void denial_log_other(struct denial_log *log, const struct attempt *attempt, sbx_op op,
		      const char *target, const char *rule, const char *grant)
{
	if (may_ask(log, attempt, op, target) &&
	    ask(log, attempt,
		(struct sbx_denial){op, .target = (char *)target, .grant = (char *)grant,
				    .advice = (char *)grant_advice(log->tree, grant),
				    .rule = (char *)rule}))
		return;
	struct sbx_denial *denial = count(log, attempt, op, target);

	if (denial)
		denial->rule = strdup(rule);
	if (denial && grant)
		set_grant(log, denial, strdup(grant));
}

void denial_log_queue(struct denial_log *log, size_t most_bytes)
{
	struct report *report = log->report;
	size_t at = report->denial_count;

	while (at && !report->denials[at - 1].queued)
		at--;
	for (; at < report->denial_count && event_queue_size(&report->events) < most_bytes; at++) {
		struct sbx_denial *denial = &report->denials[at];

		if (denial->grant_due)
			find_grant(log, denial);
		denial->queued = true;
		event_queue_add(&report->events,
				&(struct sbx_event){.type = SBX_EVENT_DENIAL, .denial = *denial});
	}
}

bool denial_is_logged(const struct denial_log *log, const char *target)
{
	for (size_t i = 0; i < log->report->denial_count; i++)
		if (!log->report->denials[i].routine &&
		    strcmp(log->report->denials[i].target, target) == 0)
			return true;
	return false;
}

/*
 * Git goes on with a checkout when it cannot change a file, and may even exit with 0. Gives advice
 * on how to finish what the denial may have left half done, or NULL.
 */
static const char *git_advice(const struct rule_tree *tree, const struct sbx_denial *denial)
{
	const char *path = denial->target;
	char top[PATH_MAX];

	if (denial->routine || denial->op != SBX_OP_WRITE ||
	    !strings_equal(denial->program, "git") || !tree_find(tree, tree->workspace)->writable)
		return NULL;
	if (strcmp(path_last(path), "git-rebase-todo") == 0)
		return "a rebase may have begun without its exec steps; run git rebase --abort, "
		       "and repeat it with the grant or without those steps";
	/* The workspace may be a subfolder of git's working tree. */
	if (git_guard_is_dot_git(path_last(path)) || git_guard_is_in_git_folder(tree, path) ||
	    !path_within(path,
			 git_guard_find_top(tree, tree->workspace, top) ? top : tree->workspace))
		return NULL;
	return "a checkout, merge or rebase may be half done; to finish it, with that file "
	       "writable, use git restore on the files that it has left changed, delete those that "
	       "it has left untracked, and repeat the command";
}

void denial_log_close(struct denial_log *log)
{
	struct report *report = log->report;
	const char *advice = NULL, *git_target = NULL;
	bool wanted_namespace = false;

	for (size_t i = 0; i < report->denial_count; i++) {
		struct sbx_denial *denial = &report->denials[i];

		wanted_namespace |= denial->op == SBX_OP_SYSCALL &&
				    strstr(denial->target, DENIAL_USER_NAMESPACE);
		if (!advice && (advice = git_advice(log->tree, denial)))
			git_target = denial->target;
	}
	denial_log_queue(log, SIZE_MAX);
	/* No grant allows a user namespace, so the denial alone would leave nothing to try. */
	if (wanted_namespace)
		strv_add(&report->warning,
			 "a program wanted a user namespace of its own, which no policy allows; it "
			 "is confined already, so turn its own sandbox off (Chromium: "
			 "--no-sandbox), or run the command without bwrap or unshare");
	if (advice)
		strv_addf(&report->warning, "git could not change %s: %s", git_target, advice);
	if (log->dropped)
		strv_addf(&report->warning,
			  "denials: %" PRId64
			  " more are not listed, between the first %d and the last %d",
			  log->dropped, FIRST_KEPT, MOST_OF_A_KIND - FIRST_KEPT);
}
