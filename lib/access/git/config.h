/* The text of git's configuration files, and which settings are harmless. */
#ifndef ACCESS_GIT_CONFIG_H
#define ACCESS_GIT_CONFIG_H

#include "util/buf.h"

enum {
	GIT_MOST_BYTES = 4 << 20 /* of a file that is judged */
};

/* key is as `git config --list` spells it. value is NULL if there is no "=". False stops. */
typedef bool git_visitor(void *context, const char *key, const char *value);

/* False if it was stopped, if memory ran out, or if git might read the text in another way. */
bool git_config_parse(const struct buf *text, git_visitor *visit, void *context);

enum git_harm {
	GIT_HARMLESS,
	GIT_HARMLESS_IF_WRITABLE, /* the value is a path */
	GIT_HARMFUL,		  /* or unknown */
};

enum git_harm git_config_harm(const char *key, const char *value);

#endif
