/* The parts of sbx audit. A record may lack any field, or hold a value that is new to us. */
#pragma once

#include <sys/types.h>

#include "cli/text.h"

/* log.c */

struct audit_log;

/* "-" is standard input. A log that is followed need not exist yet. */
struct audit_log *audit_log_open(const char *path, bool follow);
/* NULL if there is no more for now. The record and its line last until the next call. */
const json_t *audit_log_next(struct audit_log *log, const char **line);
off_t audit_log_size(const struct audit_log *log);
/* Goes to the first line that starts at or after offset, and forgets the lines skipped so far. */
void audit_log_seek(struct audit_log *log, off_t offset);
/* Says on standard error how many lines were no records, since it last did. */
void audit_log_report_skipped(struct audit_log *log);
/* Gives the log time to grow. False if it is not followed, or no one is left to read the output. */
bool audit_log_wait(struct audit_log *log);
void audit_log_close(struct audit_log *log);

/* filter.c */

struct audit_filter {
	const struct cli_option *options; /* those of one name are alternatives */
	bool denied;
	bool has_since;
	double since; /* in seconds from the epoch */
};

/* Takes a date, a time, or how long ago. */
bool audit_filter_set_since(struct audit_filter *filter, const char *text);
bool audit_filter_matches(const struct audit_filter *filter, const json_t *record);

/* record.c */

bool audit_flag(const json_t *object, const char *key);
/* Whether it records the answer to a question, and not a command. */
bool audit_is_answer(const json_t *record);
/* Unlike the `denied` field, also true if the command succeeded in spite of the denial. */
bool audit_was_blocked(const json_t *record);
void audit_print(const json_t *record);

/* summary.c */

struct audit_summary;

struct audit_summary *audit_summary_new(void);
void audit_summary_add(struct audit_summary *summary, const json_t *record);
/* Prints it and frees it. */
void audit_summary_finish(struct audit_summary *summary);
