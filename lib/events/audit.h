/* The audit log: JSON Lines that many processes append to at once. */
#pragma once

#include "protocol/plan.h"
#include "protocol/report.h"

struct audit_entry {
	const struct sandbox_plan *plan; /* its back end is negative if none was chosen */
	const struct command_plan *command;
	const struct report *report;  /* NULL if there was no run to report on */
	const char *outcome;	      /* in place of the report's, such as "refused"; or NULL */
	const sbx_error *error;	      /* or NULL */
	bool unapproved;	      /* the plan's grants were asked for, and not given */
	const char *rule;	      /* for an access that was only asked about: what decided it */
	struct sbx_denial *refused;   /* that access, unless the rule allows it */
	const char *answer;	      /* to a question about the access in `refused`; or NULL */
	const struct report *changed; /* has the changes of a run that failed */
};

/* Opens the log, and creates it if need be. Gives a descriptor or an error's code. */
int audit_open(const char *path, sbx_error **err);
int audit_append(int fd, const struct audit_entry *entry, sbx_error **err);
/*
 * Records an error, unless the run has its record. Library, supervisor and watchdog share one open
 * file for a run, whose offset leaves 0 with the write. Each acts only once the others are done.
 */
void audit_append_once(int fd, const struct sandbox_plan *plan, const struct command_plan *command,
		       const sbx_error *error);
/* Opens the plan's log, if it has one, and appends. */
int audit_record(const struct audit_entry *entry, sbx_error **err);
/* The same for a grant to a sandbox that stands already. refusal is NULL if it was given. */
int audit_grant(const struct sandbox_plan *plan, const char *grant, const sbx_error *refusal,
		sbx_error **err);
