/* Gathering denials into a report, in bounded memory. */
#pragma once

#include "access/decide.h"
#include "events/questions.h"
#include "protocol/plan.h"
#include "protocol/report.h"

/* Follows the name of a call that was refused for making a user namespace. */
#define DENIAL_USER_NAMESPACE "(CLONE_NEWUSER)"

struct denial_log {
	const struct sandbox_plan *plan;
	const struct command_plan *command;
	const struct rule_tree *tree;
	struct report *report;
	/* If set, rewrites a path that the command printed, in PATH_MAX bytes, as the host's. */
	void (*path_to_host)(const struct sandbox_plan *plan, const struct rule_tree *tree,
			     char *path);
	size_t kept[2];	 /* routine denials are counted apart, and cannot crowd out the rest */
	int64_t dropped; /* not routine, and not listed */
	struct questions questions;
};

struct question_wait {
	int64_t question;    /* set, in place of logging the denial, if the call is to wait */
	const char *settled; /* a grant that this call has had its answer about, or NULL */
	bool is_shown;	     /* the question tells of this very access, and not only of its grant */
};

struct attempt {
	const char *program; /* or NULL */
	bool optional;	     /* the program is known to carry on without it */
	bool is_lookup;	     /* the target is a name that was looked up */
	int64_t command;     /* in a live sandbox, the serial number of the one that made it */
	struct question_wait *wait; /* NULL unless the call can wait for an answer */
};

/* Logs an access for which access_is_denial() is true. */
void denial_log_path(struct denial_log *log, const struct attempt *attempt, enum act act,
		     const char *path);
void denial_log_other(struct denial_log *log, const struct attempt *attempt, sbx_op op,
		      const char *target, const char *rule, const char *grant);
/* Whether the target has a denial that is not routine. */
bool denial_is_logged(const struct denial_log *log, const char *target);
/* Adds the new denials to the report's events, for as long as fewer bytes than that wait there. */
void denial_log_queue(struct denial_log *log, size_t most_bytes);
/* Queues every denial with its grant, and adds the warnings that the denials call for. */
void denial_log_close(struct denial_log *log);
