/* Some JSON is not YAML, or means something else there. */
#ifndef POLICY_RESPELL_H
#define POLICY_RESPELL_H

#include "util/buf.h"

/*
 * If the text is a JSON object in UTF-8, adds YAML that means the same line for line, and returns
 * true. Without memory it returns true too, and yaml has failed.
 */
bool respell_json(const char *text, size_t length, struct buf *yaml);

#endif
