#include "access/git/state.h"

#include <stdio.h>
#include <stdlib.h>

#include "access/git/config.h"
#include "util/ascii.h"

#define SPACES " \t\r\n\v\f"

/* A bisect and a merge leave only names of commits, paths and messages. */
const struct git_state_file git_state_files[] = {
	{"rebase-merge", "git-rebase-todo", GIT_STATE_STEPS},
	{"rebase-merge", "strategy", GIT_STATE_STRATEGY},
	{"rebase-merge", "strategy_opts", GIT_STATE_STRATEGY_OPTIONS},
	{"rebase-merge", "gpg_sign_opt", GIT_STATE_SIGNING},
	{"rebase-apply", "strategy", GIT_STATE_STRATEGY},
	{"rebase-apply", "strategy_opts", GIT_STATE_STRATEGY_OPTIONS},
	{"rebase-apply", "gpg_sign_opt", GIT_STATE_SIGNING},
	{"rebase-apply", "apply-opt", GIT_STATE_APPLY_OPTIONS},
	{"sequencer", "todo", GIT_STATE_STEPS},
	{"sequencer", "opts", GIT_STATE_SETTINGS},
	{0},
};

/* Every step but exec. What starts with no letter is a comment or an error. */
static const char *const steps[] = {
	"[!a-zA-Z]*", "[bdeflmprstu]", "break", "drop",	  "edit",   "fixup",  "label",	    "merge",
	"noop",	      "pick",	       "reset", "revert", "reword", "squash", "update-ref", NULL};
/* For any other strategy, git runs git-merge-NAME. */
static const char *const strategies[] = {"octopus", "ort",     "ours", "recursive",
					 "resolve", "subtree", NULL};
static const char *const strategy_options[] = {
	"diff-algorithm=*", "find-renames*", "histogram", "ignore-*",		"no-renames",
	"no-renormalize",   "ours",	     "patience",  "rename-threshold=*", "renormalize",
	"subtree*",	    "theirs",	     NULL};
/* Some of the other options write to a file of their choice. */
static const char *const apply_options[] = {
	"-[Cp][0-9]*", "--directory=*", "--exclude=*",	  "--ignore-*",
	"--include=*", "--reject",	"--whitespace=*", NULL};

static bool is_one_of(const char *const *patterns, const char *start, size_t length)
{
	char word[1024];

	snprintf(word, sizeof(word), "%.*s", (int)length, start);
	return strings_match(patterns, word, 0);
}

/* The text is split wherever git might split it, so each argument starts with one of the words. */
static bool has_only(const char *const *patterns, const char *text, const char *before)
{
	for (size_t length; *(text += strspn(text, before)); text += length) {
		length = strcspn(text, SPACES "'\"");
		if (!is_one_of(patterns, text, length))
			return false;
	}
	return true;
}

static bool is_harmless(enum git_state state, const char *line)
{
	const char *first = line + strspn(line, SPACES);

	switch (state) {
	case GIT_STATE_STEPS:
		return !*first || is_one_of(steps, first, strcspn(first, SPACES));
	case GIT_STATE_STRATEGY:
		return strings_find(strategies, line) >= 0;
	case GIT_STATE_STRATEGY_OPTIONS:
		return has_only(strategy_options, line, SPACES "'\"-");
	case GIT_STATE_SIGNING:
		return string_starts(line, "-S");
	case GIT_STATE_APPLY_OPTIONS:
		return has_only(apply_options, line, SPACES "'");
	default:
		return false;
	}
}

/* Git refuses a key that it does not know, and the other keys are switches. */
static bool setting_fits(void *context, const char *key, const char *value)
{
	(void)context;
	if (strcmp(key, "options.strategy") == 0)
		return value && is_harmless(GIT_STATE_STRATEGY, value);
	if (strcmp(key, "options.strategy-option") == 0)
		return value && is_harmless(GIT_STATE_STRATEGY_OPTIONS, value);
	return string_starts(key, "options.");
}

/* False without memory, or if there is a NUL. */
static bool list_harmful(enum git_state state, const struct buf *text, struct strv *lines)
{
	char *copy = strdup(buf_text(text)), *rest;
	bool ok = copy && strlen(copy) == text->length;

	for (char *line = ok ? strtok_r(copy, "\n", &rest) : NULL; ok && line;
	     line = strtok_r(NULL, "\n", &rest))
		ok = is_harmless(state, line) || strv_add(lines, line);
	free(copy);
	return ok;
}

/* Only steps are kept, since git writes the other files once. */
void git_state_keep(enum git_state state, const struct buf *text, struct strv *kept)
{
	if (state == GIT_STATE_STEPS)
		list_harmful(state, text, kept);
}

bool git_state_fits(enum git_state state, const struct buf *text, const struct strv *kept)
{
	AUTO_STRV lines = {0};
	bool fits;

	if (state == GIT_STATE_SETTINGS)
		return git_config_parse(text, setting_fits, NULL);
	fits = list_harmful(state, text, &lines);
	for (size_t i = 0; fits && i < lines.count; i++)
		fits = kept && strings_find(strv_items(kept), lines.items[i]) >= 0;
	return fits;
}
