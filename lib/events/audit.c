#include "events/audit.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "backend_names.h"
#include "protocol/report_json.h"
#include "util/fd.h"

enum {
	FORMAT_VERSION = 1,
	GROWTH_MS = 20,
	MOST_TRIES = 3,
	/* A reader skips a line that is too long, so a command must not be able to make one. */
	MOST_CHANGE_BYTES = 1 << 20,
	CHANGE_OVERHEAD = 32
};

int audit_open(const char *path, sbx_error **err)
{
	const int flags = O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;
	AUTO_FD fd = fd_lift(open(path, flags | O_CLOEXEC, 0600));
	struct stat st;

	if (fd < 0)
		return error_errno(err, SBX_EPOLICY, "audit: cannot open %s", path);
	if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode))
		return error_set(err, SBX_EPOLICY, "audit: %s is not a regular file", path);
	return fd_take(&fd);
}

static bool put_time(json_t *object)
{
	struct timespec now;
	char text[64];
	struct tm utc;

	clock_gettime(CLOCK_REALTIME, &now);
	gmtime_r(&now.tv_sec, &utc);
	const size_t length = strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", &utc);
	snprintf(text + length, sizeof(text) - length, ".%03ldZ", now.tv_nsec / 1000000);
	return json_put_text(object, "time", text);
}

static bool put_escalation(json_t *object, const struct audit_entry *entry)
{
	json_t *escalation = entry->command->grant.count ? json_object() : json_null();

	return json_put(object, "escalation", escalation) &&
	       (json_is_null(escalation) ||
		(json_put_list(escalation, "grants", strv_items(&entry->command->grant)) &&
		 json_put_text(escalation, "justification", entry->command->justification) &&
		 json_put(escalation, "approved", json_boolean(!entry->unapproved))));
}

static bool put_error(json_t *object, const sbx_error *error)
{
	json_t *details = error ? json_object() : json_null();

	return json_put(object, "error", details) &&
	       (!error || (json_put_text(details, "code", error_name(error->code)) &&
			   json_put_text(details, "message", error->message)));
}

static bool put_changes(json_t *object, const struct report *report)
{
	const struct strv *changes = &report->change;
	size_t count = 0, bytes = 0;

	while (count < changes->count &&
	       (bytes += strlen(changes->items[count]) + CHANGE_OVERHEAD) <= MOST_CHANGE_BYTES)
		count++;
	return report_put_changes(object, report, count) &&
	       (count == changes->count ||
		json_put(object, "changes_dropped",
			 json_integer((json_int_t)(changes->count - count))));
}

static int compose(const struct audit_entry *entry, char **line, sbx_error **err)
{
	static const char *const levels[] = {BACKEND_NAMES};
	const struct report no_run = {
		.exit_code = -1, .denials = entry->refused, .denial_count = !!entry->refused};
	const struct report *report = entry->report ? entry->report : &no_run;
	const struct sandbox_plan *plan = entry->plan;
	const struct command_plan *command = entry->command;
	json_t *object = json_object();
	bool ok = json_put(object, "version", json_integer(FORMAT_VERSION)) && put_time(object) &&
		  json_put_list(object, "command", strv_items(&command->arg)) &&
		  json_put_text(object, "cwd", command->cwd) &&
		  json_put_text(object, "risk", command->risk) &&
		  json_put_text(object, "sandbox_level",
				plan->backend < 0 ? NULL : levels[plan->backend]) &&
		  report_put_ending(object, report, "duration_ms") &&
		  (!entry->outcome || json_put_text(object, "outcome", entry->outcome)) &&
		  put_error(object, entry->error) && put_escalation(object, entry) &&
		  report_put_denials(object, report) &&
		  put_changes(object, entry->changed ? entry->changed : report) &&
		  (entry->report || json_put(object, "denial_mode", json_null())) &&
		  (!plan_is_live(plan) || json_put_text(object, "sandbox", plan->name)) &&
		  (!entry->answer || json_put_text(object, "answer", entry->answer)) &&
		  (!entry->rule || json_put_text(object, "rule", entry->rule));

	return json_finish(object, ok, line, err);
}

static bool starts_line(int fd, off_t offset)
{
	char before;

	return offset <= 0 || pread(fd, &before, 1, offset - 1) != 1 || before == '\n';
}

/* A line that is only half there may be another process's, and still growing. */
static bool ends_torn(int fd)
{
	struct stat before, after;

	if (fstat(fd, &before) < 0 || starts_line(fd, before.st_size))
		return false;
	poll(NULL, 0, GROWTH_MS);
	return fstat(fd, &after) == 0 && after.st_size == before.st_size;
}

/* There is no lock, since a command that can read the log could hold it. One write is atomic. */
int audit_append(int fd, const struct audit_entry *entry, sbx_error **err)
{
	AUTO_FREE char *line = NULL;

	TRY(compose(entry, &line, err));
	for (int tries = 0; tries < MOST_TRIES; tries++) {
		AUTO_BUF text = {0};

		buf_addf(&text, "%s%s\n", ends_torn(fd) ? "\n" : "", line);
		errno = text.failed ? ENOMEM : ENOSPC; /* a short write sets none */
		if (text.failed || write(fd, text.data, text.length) != (ssize_t)text.length)
			return error_errno(err, SBX_ESYSTEM, "audit: cannot write to %s",
					   entry->plan->audit);
		/* If a writer crashed just before, this record joined its line and is repeated. */
		if (starts_line(fd, lseek(fd, 0, SEEK_CUR) - (off_t)strlen(line) - 1))
			break;
	}
	return 0;
}

void audit_append_once(int fd, const struct sandbox_plan *plan, const struct command_plan *command,
		       const sbx_error *error)
{
	const struct audit_entry entry = {
		.plan = plan, .command = command, .outcome = "error", .error = error};

	if (lseek(fd, 0, SEEK_CUR) <= 0)
		audit_append(fd, &entry, NULL);
}

int audit_record(const struct audit_entry *entry, sbx_error **err)
{
	if (!entry->plan->audit)
		return 0;
	AUTO_FD fd = audit_open(entry->plan->audit, err);
	return fd < 0 ? fd : audit_append(fd, entry, err);
}

int audit_grant(const struct sandbox_plan *plan, const char *grant, const sbx_error *refusal,
		sbx_error **err)
{
	const struct command_plan command = {.cwd = plan->access.workspace,
					     .grant = {(char *[]){(char *)grant, NULL}, 1}};

	return audit_record(&(struct audit_entry){plan, &command,
						  .outcome = refusal ? "refused" : "granted",
						  .error = refusal, .unapproved = refusal},
			    err);
}
