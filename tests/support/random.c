/* SPDX-License-Identifier: MIT */
#include "random.h"

#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
	ENTRIES = 20,
	MOST_RULES = 7,
	DEFAULT_SEED = 1,
};

#define PICK(array) ((array)[below(COUNT(array))])

static const char *entries[ENTRIES] = {"../ws", "../outside"};
static size_t entry_count = 2;
static const char *told;

const char *story(void)
{
	return told;
}

size_t below(size_t bound)
{
	return (size_t)lrand48() % bound;
}

const char *any_entry(void)
{
	return entries[below(entry_count)];
}

mode_t type_of(const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 ? st.st_mode & S_IFMT : 0;
}

const char *any_folder(void)
{
	const char *path;

	do {
		path = any_entry();
	} while (type_of(path) != S_IFDIR);
	return path;
}

const char *any_name(void)
{
	static const char *const names[] = {"a", "ab", "b", "a.key", "b.key", ".git", "c d"};

	return PICK(names);
}

/* A link only leads to an older entry, or to a name beside one, so none leaves the tree. */
static const char *link_target(const char *path)
{
	const char *target =
		below(5) ? any_entry() : format("%s/gone%zu", any_folder(), entry_count);
	char *folder = defer(free, realpath(dirname(format("%s", path)), NULL));

	if (below(2))
		return scratch(format("ws/%s", target));
	target += strlen("../");
	for (const char *at = folder + strlen(scratch("")) - 1; *at; at++)
		if (*at == '/')
			target = format("../%s", target);
	return target;
}

void grow_tree(int round)
{
	const char *first = getenv("SBX_TEST_SEED");
	long seed = (first ? strtol(first, NULL, 0) : DEFAULT_SEED) + round;

	srand48(seed);
	told = format("SBX_TEST_SEED=%ld\n", seed);
	while (entry_count < ENTRIES) {
		const char *path = format("%s/%s", any_folder(), any_name()), *kind = "/";
		/* A third folder first, or the names could run out. */
		size_t choice = entry_count == 2 ? 0 : below(5);

		if (exists(path))
			continue;
		if (choice < 2) {
			make_dir(path);
		} else if (choice < 4) {
			write_file(path, "#!/bin/sh\n");
			MUST(chmod(path, 0755) == 0);
			kind = "";
		} else {
			const char *target = link_target(path);

			make_link(target, path);
			kind = format(" -> %s", target);
		}
		told = format("%s%s%s\n", told, path, kind);
		entries[entry_count++] = path;
	}
}

void set_and_tell(sbx_policy *policy, const char *key, const char *value)
{
	told = format("%s--set '%s=%s'\n", told, key, value);
	OK(sbx_policy_set(policy, key, value, &err));
}

sbx_policy *random_policy(void)
{
	static const char *const keys[] = {"read", "write", "write", "protect", "deny", "deny"};
	static const char *const patterns[] = {"*.key", "**/*.key", "a*",    "*/b",
					       "**/a?", "[ab]",	    "[!a]*", "{a,b}.key"};
	sbx_policy *policy = owned_policy("");
	bool reads_restricted = false;

	if (!below(4))
		set_and_tell(policy, "mode", "read-only");
	if (!below(4))
		set_and_tell(policy, "git", "write");
	for (size_t left = 1 + below(MOST_RULES); left > 0; left--) {
		const char *key = PICK(keys), *path = any_entry();

		if ((strcmp(key, "deny") == 0 || strcmp(key, "protect") == 0) && below(2))
			path = format("%s/%s", any_folder(),
				      below(4) ? PICK(patterns) : any_name());
		reads_restricted |= strcmp(key, "read") == 0;
		set_and_tell(policy, key, format("./%s", path));
	}
	if (reads_restricted)
		set_and_tell(policy, "read", ":system");
	return policy;
}

const char *random_path(void)
{
	switch (below(4)) {
	case 0:
		return format("%s/%s", any_folder(), any_name());
	case 1:
		return format("%s/../%s", any_folder(), any_name());
	default:
		return any_entry();
	}
}
