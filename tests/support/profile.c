/* SPDX-License-Identifier: MIT */
#include "profile.h"

#include <errno.h>
#include <regex.h>
#include <stdlib.h>

static void release_json(void *json)
{
	json_decref(json);
}

static const char *skip_space(const char *text)
{
	return text + strspn(text, " \n");
}

/* A list becomes an array, and a symbol or a string becomes a string. */
static json_t *parse_form(const char **text)
{
	const char *at = *text;

	if (*at != '(') {
		bool quoted = *at == '"';
		size_t length = strcspn(at + quoted, quoted ? "\"\\" : "() \n\"");

		ck_assert_msg(length && (!quoted || at[length + 1] == '"'), "bad word: %.40s", at);
		*text = skip_space(at + length + (quoted ? 2 : 0));
		return json_stringn(at + quoted, length);
	}

	json_t *list = json_array();

	for (*text = skip_space(at + 1); **text != ')';)
		json_array_append_new(list, parse_form(text));
	*text = skip_space(*text + 1);
	return list;
}

static const char *word(const json_t *form, size_t index)
{
	const char *text = json_string_value(json_array_get(form, index));

	return text ? text : "";
}

static bool is(const json_t *form, const char *head)
{
	return strcmp(word(form, 0), head) == 0;
}

static bool starts(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

struct profile profile_of(const sbx_exec_env *env)
{
	char *text = NULL;

	OK(sbx_exec_env_json(env, &text, &err));

	const json_t *object = parse_object(text), *inner = member(object, "inner");
	const char **line = defer(free, calloc(json_array_size(inner) + 4, sizeof(*line)));
	json_t *rules = defer(release_json, json_array());
	size_t end = 3;

	sbx_string_free(text);
	ck_assert_uint_gt(json_array_size(inner), end);
	for (size_t i = 0; i < json_array_size(inner); i++)
		line[i] = word(inner, i);
	ck_assert_str_eq(word(inner, 0), "/usr/bin/sandbox-exec");
	ck_assert_str_eq(word(inner, 1), "-p");
	while (starts(word(inner, end), "-D"))
		end++;
	ck_assert_str_eq(word(inner, end), "--");
	for (const char *at = word(inner, 2); *at;)
		json_array_append_new(rules, parse_form(&at));
	ck_assert(is(json_array_get(rules, 0), "version"));
	json_array_remove(rules, 0);
	return (struct profile){line, word(inner, 2), line + end + 1, object, rules};
}

struct question {
	struct profile profile;
	const char *const *facts;
};

static const char *fact(const struct question *question, const char *name)
{
	for (const char *const *at = question->facts; *at; at++)
		if (starts(*at, name) && (*at)[strlen(name)] == '=')
			return *at + strlen(name) + 1;
	return NULL;
}

/* The argument of a filter on paths, which may only be a parameter. */
static const char *parameter(const struct question *question, const json_t *filter)
{
	const json_t *form = json_array_get(filter, 1);
	const char *name = word(form, 1);

	for (const char *const *at = question->profile.line + 3;
	     is(form, "param") && at < question->profile.inside; at++)
		if (starts(*at + 2, name) && (*at)[2 + strlen(name)] == '=')
			return *at + 2 + strlen(name) + 1;
	ck_abort_msg("%s has no defined parameter", word(filter, 0));
	return "";
}

static bool path_matches(const json_t *filter, const char *pattern, const char *path)
{
	regex_t regex;

	if (!path)
		return false;
	if (is(filter, "literal"))
		return strcmp(path, pattern) == 0;
	if (is(filter, "subpath"))
		return starts(path, pattern) && (!pattern[1] || strchr("/", path[strlen(pattern)]));
	ck_assert_int_eq(regcomp(&regex, pattern, REG_EXTENDED), 0);

	bool found = regexec(&regex, path, 0, NULL, 0) == 0;

	regfree(&regex);
	return found;
}

static bool names_fact(const struct question *question, const json_t *filter)
{
	bool by_prefix = is(filter, "sysctl-name-prefix");
	const char *name = by_prefix ? "sysctl-name" : word(filter, 0);
	const char *value = fact(question, name);

	if (!listed(ARGV("extension", "fcntl-command", "global-name", "ioctl-command", "local-name",
			 "preference-domain", "socket-domain", "socket-protocol", "sysctl-name",
			 "target", "vnode-type"),
		    name))
		ck_abort_msg("unknown filter %s", name);
	for (size_t i = 1; value && i < json_array_size(filter); i++)
		if (by_prefix ? starts(value, word(filter, i))
			      : strcmp(value, word(filter, i)) == 0)
			return true;
	return false;
}

static bool matches(const struct question *question, const json_t *filter)
{
	if (is(filter, "literal") || is(filter, "subpath") || is(filter, "regex"))
		return path_matches(filter, parameter(question, filter), fact(question, "path"));
	if (is(filter, "remote") || is(filter, "local")) {
		const char *kind = fact(question, word(filter, 0));

		return kind && strcmp(kind, word(filter, 1)) == 0 &&
		       (strcmp(word(filter, 2), "*:*") == 0 ||
			matches(question, json_array_get(filter, 2)));
	}
	if (is(filter, "require-not"))
		return !matches(question, json_array_get(filter, 1));
	if (!is(filter, "require-all"))
		return names_fact(question, filter);
	for (size_t i = 1; i < json_array_size(filter); i++)
		if (!matches(question, json_array_get(filter, i)))
			return false;
	return true;
}

/* What the rule decides, or -1 if its filters do not match. Any one of them is enough. */
static int decision(const struct question *question, const json_t *rule)
{
	bool filtered = false, matched = false;
	int refusal = EPERM;

	for (size_t i = 1; i < json_array_size(rule); i++) {
		const json_t *form = json_array_get(rule, i);

		if (is(form, "with") && strcmp(word(form, 2), "EACCES") == 0) {
			refusal = EACCES;
		} else if (json_is_array(form)) {
			filtered = true;
			matched = matched || matches(question, form);
		}
	}
	if (filtered && !matched)
		return -1;
	return is(rule, "allow") ? 0 : refusal;
}

enum reach {
	NOT_AT_ALL,
	BY_WILDCARD,
	BY_NAME,
};

static enum reach reach_of(const json_t *rule, const char *operation)
{
	/* macOS allows these unless a rule names them. */
	bool spared = starts(operation, "process-info") ||
		      listed(ARGV("file-clone", "file-link", "file-map-executable", "system-fcntl"),
			     operation);
	enum reach reach = NOT_AT_ALL;

	for (size_t i = 1; *word(rule, i); i++) {
		const char *name = word(rule, i);
		size_t stem = strcspn(name, "*");

		if (strcmp(name, operation) == 0)
			return BY_NAME;
		if (name[stem] ? strncmp(name, operation, stem) == 0
			       : !spared && strcmp(name, "default") == 0)
			reach = BY_WILDCARD;
	}
	return reach;
}

int profile_refusal(struct profile profile, const char *operation, const char *const *facts)
{
	const struct question question = {profile, facts};
	int last = 0, last_by_name = -1;

	for (size_t i = 0; i < json_array_size(profile.rules); i++) {
		const json_t *rule = json_array_get(profile.rules, i);
		enum reach reach = reach_of(rule, operation);
		int decided = reach ? decision(&question, rule) : -1;

		if (!is(rule, "allow") && !is(rule, "deny"))
			ck_abort_msg("unknown form %s", word(rule, 0));
		if (decided >= 0)
			last = decided;
		if (decided >= 0 && reach == BY_NAME)
			last_by_name = decided;
	}
	if (last_by_name >= 0 && !last_by_name != !last)
		ck_abort_msg("%s %s depends on how wildcards rank", operation, facts[0]);
	return last;
}

bool profile_allows(struct profile profile, const char *operation, const char *path)
{
	return !profile_refusal(profile, operation, ARGV(format("path=%s", path)));
}

bool profile_connects(struct profile profile, const char *path)
{
	return !profile_refusal(profile, "network-outbound",
				ARGV(format("path=%s", path), "remote=unix-socket"));
}

bool profile_binds(struct profile profile, const char *path)
{
	return !profile_refusal(profile, "network-bind",
				ARGV(format("path=%s", path), "local=unix-socket"));
}
