/* SPDX-License-Identifier: MIT */
/*
 * Holds sbx_check() against the kernel, over random trees and policies. Round N uses the seed plus
 * N, so SBX_TEST_SEED set to the seed in a failure's message makes that round the first.
 */
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/denials.h"

enum {
	ROUNDS = 100,
	ENTRIES = 20,
	MOST_RULES = 7,
	QUESTIONS = 90,
	DEFAULT_SEED = 1,
};

#define PICK(array) ((array)[below(COUNT(array))])

struct question {
	sbx_op op;
	const char *path;
	const sbx_verdict *verdict;
	bool beyond_the_kernel;
};

static unsigned long first_seed = DEFAULT_SEED;
/* All paths are relative to the workspace. */
static const char *entries[ENTRIES] = {"../ws", "../outside"};
static size_t entry_count = 2;
static const char *story = "";

static size_t below(size_t bound)
{
	return (size_t)lrand48() % bound;
}

static const char *any_entry(void)
{
	return entries[below(entry_count)];
}

/* What a path leads to, or 0. */
static mode_t type_of(const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 ? st.st_mode & S_IFMT : 0;
}

static const char *any_folder(void)
{
	const char *path;

	do {
		path = any_entry();
	} while (type_of(path) != S_IFDIR);
	return path;
}

static const char *any_name(void)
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

static void grow_tree(void)
{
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
		story = format("%s%s%s\n", story, path, kind);
		entries[entry_count++] = path;
	}
}

static void set(sbx_policy *policy, const char *key, const char *value)
{
	story = format("%s--set '%s=%s'\n", story, key, value);
	OK(sbx_policy_set(policy, key, value, &err));
}

static sbx_policy *random_policy(void)
{
	static const char *const keys[] = {"read", "write", "write", "protect", "deny", "deny"};
	static const char *const patterns[] = {"*.key", "**/*.key", "a*", "*/b", "**/a?", "[ab]"};
	sbx_policy *policy = owned_policy("");
	bool reads_restricted = false;

	if (!below(4))
		set(policy, "mode", "read-only");
	if (!below(4))
		set(policy, "git", "write");
	for (size_t left = 1 + below(MOST_RULES); left > 0; left--) {
		const char *key = PICK(keys), *path = any_entry();

		if (strcmp(key, "deny") == 0 && below(2))
			path = format("%s/%s", any_folder(),
				      below(4) ? PICK(patterns) : any_name());
		/* Such a policy is refused. */
		if (strcmp(key, "protect") == 0 && !type_of(path))
			continue;
		reads_restricted |= strcmp(key, "read") == 0;
		set(policy, key, path);
	}
	if (reads_restricted)
		set(policy, "read", ":system");
	add_test_settings(policy);
	return policy;
}

/* It may pass through links and "..", and need not exist. */
static const char *random_path(void)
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

/* Only what would succeed with no sandbox, so that a failure is the sandbox's doing. */
static const char *possible_path(sbx_op op)
{
	for (;;) {
		const char *path = random_path();
		mode_t type = type_of(path);

		if (op == SBX_OP_WRITE	? type != S_IFDIR
		    : op == SBX_OP_READ ? type != 0
					: type == S_IFREG)
			return path;
		if (op == SBX_OP_EXEC && !below(50))
			return "/bin/true"; /* the tree may hold no file */
	}
}

/* No mount can cover a missing name: one that `deny` gives, or where a dangling .git leads. */
static bool only_a_name_is_refused(sbx_manager *manager, const struct question *question)
{
	char *folder = dirname(format("%s", sbx_verdict_target(question->verdict)));
	const char *rule = sbx_verdict_rule(question->verdict);

	return !type_of(question->path) &&
	       (strstr(rule, "deny: ") || strstr(rule, "git: read-only")) &&
	       sbx_verdict_allowed(ask(manager, SBX_OP_WRITE, folder));
}

START_TEST(check_agrees_with_the_kernel)
{
	/* Writes come last, since they create files. */
	static const sbx_op ops[] = {SBX_OP_READ,  SBX_OP_READ,	 SBX_OP_EXEC,
				     SBX_OP_WRITE, SBX_OP_WRITE, SBX_OP_WRITE};
	static const char *const verbs[] = {
		[SBX_OP_READ] = "true <", [SBX_OP_WRITE] = "true >>", [SBX_OP_EXEC] = ""};
	const unsigned long seed = first_seed + (unsigned long)_i;
	struct question questions[QUESTIONS];
	const char *script = "";

	srand48((long)seed);
	grow_tree();

	sbx_manager *manager = owned_manager(random_policy());

	for (size_t i = 0; i < QUESTIONS; i++) {
		struct question *question = &questions[i];

		question->op = ops[i * COUNT(ops) / QUESTIONS];
		question->path = possible_path(question->op);
		if (question->path[0] != '/')
			question->path = scratch(question->path + strlen("../"));
		question->verdict = ask(manager, question->op, question->path);
		question->beyond_the_kernel = only_a_name_is_refused(manager, question);
		script = format("%s%s'%s' && printf 1 || printf 0\n", script, verbs[question->op],
				question->path);
	}

	sbx_spec *spec = owned_spec(SHELL(script));

	/* The workspace itself may be denied. */
	OK(sbx_spec_set_cwd(spec, "/", &err));

	struct ran ran = run_env(VIA_RUN, owned_transform(manager, spec));

	ck_assert_msg(strlen(ran.out) == QUESTIONS, "seed %lu: %s\n%s", seed, ran.err, story);
	for (size_t i = 0; i < QUESTIONS; i++) {
		const struct question *question = &questions[i];
		bool happened = ran.out[i] == '1';

		ck_assert_msg(happened == sbx_verdict_allowed(question->verdict) ||
				      question->beyond_the_kernel,
			      "seed %lu: the kernel %s %s %s, against \"%s\"\n%s", seed,
			      happened ? "allowed" : "refused", sbx_op_name(question->op),
			      question->path, sbx_verdict_rule(question->verdict), story);
	}
}

int main(void)
{
	const char *seed = getenv("SBX_TEST_SEED");

	if (seed)
		first_seed = strtoul(seed, NULL, 0);
	printf("SBX_TEST_SEED=%lu\n", first_seed);
	fflush(stdout);
	return run_tests(&TIMES(check_agrees_with_the_kernel, ROUNDS), 1);
}
