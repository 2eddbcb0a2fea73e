/* Reading denials out of a command's messages, where they could not be observed. */
#ifndef EVENTS_INFER_H
#define EVENTS_INFER_H

#include "events/log.h"

/* A message only names a suspect: the path or address in it is then put to the policy. */
void infer_denials(struct denial_log *log, const char *output, size_t length);

/* The same for hidden secrets alone, which are refused unseen even where all else is observed. */
void infer_secrets(struct denial_log *log, const struct attempt *attempt, const char *cwd,
		   const char *output, size_t length);
/* A quick test of whether that could find any. */
bool infer_may_name_secret(const char *output, size_t length);

/* The two halves of infer_denials(), for one line. */
void infer_from_path(struct denial_log *log, const char *line);
/* What this one looks for. Each phrase has four letters or more. */
extern const char *const infer_cut_off[], *const infer_no_answer[];
void infer_from_address(struct denial_log *log, const char *line);
/* Where the first of the phrases to be found starts, in any letter case; or NULL. */
const char *infer_find_phrase(const char *line, const char *const *phrases);

#endif
