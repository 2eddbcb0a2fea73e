/* Reading denials out of a command's messages, where they could not be observed. */
#ifndef DENIAL_INFER_H
#define DENIAL_INFER_H

#include "denial/log.h"

/* A message only names a suspect: the path or address in it is then put to the policy. */
void infer_denials(struct denial_log *log, const char *output, size_t length);

/* The two halves of that, for one line. */
void infer_from_path(struct denial_log *log, const char *line);
void infer_from_address(struct denial_log *log, const char *line);
/* Where the first of the phrases to be found starts, in any letter case; or NULL. */
const char *infer_find_phrase(const char *line, const char *const *phrases);

#endif
