/* SPDX-License-Identifier: MIT */
/* What ten times the rules cost at each step, and how soon a policy past a limit is refused. */
#include "harness.h"

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	STEPS = 4,
	GROWTH = 10
};

/* In an entry, @ stands for the current folder and # for the entry's number. */
struct pattern {
	const char *name, *head, *entry, *tail;
};

static const struct pattern kinds[] = {
	{"deny", "deny:\n", "- files/#\n", ""},
	{"read", "read:\n- :system\n", "- @/files/#\n", ""},
	{"write, by a link", "workspace: ws\nwrite:\n", "- @/link/#\n", ""},
	{"write, missing", "write:\n", "- missing/#\n", ""},
	{"protect", "protect:\n", "- files/#\n", ""},
	{"deny, patterns", "deny:\n", "- folders/#/*.pem\n", ""},
	{"deny, no namespaces", "linux.namespaces: off\ndeny:\n", "- files/#\n", ""},
	{"mounts", "mounts:\n", "- ws:folders/#\n", ""},
	{"hosts", "hosts:\n", "- host-#.test\n", ""},
	{"env.set", "env.set:\n", "  NAME_#: value\n", ""},
	{"Codex", "{\"type\": \"workspace-write\", \"writable_roots\": [", "\"@/folders/#\",",
	 "\"@\"]}"},
	{"sandbox-runtime", "{\"filesystem\": {\"allowWrite\": [", "\"folders/#\",", "\"@\"]}}"},
};

static const struct excess {
	struct pattern pattern;
	int count;
	const char *cause;
} excesses[] = {
	{{"size", "deny:\n", "- files/#\n", ""}, 400000, "larger than"},
	{{"nesting", "deny: ", "[", ""}, 1000000, "nested more than"},
	{{"aliases", "deny:\n", "- &name# file\n", ""}, 100000, "anchors and aliases"},
	{{"entries", "deny:\n", "- files/#\n", ""}, 200000, "entries"},
	{{"tokens", "deny: [", "a,", "]"}, 1000000, "tokens"},
};

struct subject {
	char *text;
	sbx_policy *policy;
	sbx_manager *manager;
	const char *cause;
};

static char top[256];

static void expand(FILE *out, const char *text, int number)
{
	for (; *text; text++)
		if (*text == '#')
			fprintf(out, "%d", number);
		else if (*text == '@')
			fputs(top, out);
		else
			fputc(*text, out);
}

static char *compose(const struct pattern *pattern, int count)
{
	char *text;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	if (!out)
		err(EXIT_FAILURE, "open_memstream");
	expand(out, pattern->head, 0);
	for (int i = 0; i < count; i++)
		expand(out, pattern->entry, i);
	expand(out, pattern->tail, 0);
	if (fclose(out))
		err(EXIT_FAILURE, "%s", pattern->name);
	return text;
}

static void parse(void *context)
{
	const struct subject *subject = context;
	sbx_policy *policy = NULL;
	sbx_error *error = NULL;

	if (sbx_policy_parse(subject->text, &policy, &error))
		bench_check(error);
	sbx_policy_free(policy);
}

static void manage(void *context)
{
	const struct subject *subject = context;
	sbx_manager *manager = NULL;
	sbx_error *error = NULL;

	if (sbx_manager_new(subject->policy, &manager, &error))
		bench_check(error);
	sbx_manager_free(manager);
}

static void transform(void *context)
{
	const struct subject *subject = context;
	sbx_spec *spec = NULL;
	sbx_exec_env *env = NULL;
	sbx_error *error = NULL;

	if (sbx_spec_new((const char *const[]){"/bin/true", NULL}, &spec, &error) ||
	    sbx_transform(subject->manager, spec, &env, &error))
		bench_check(error);
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
}

static void launch(void *context)
{
	bench_run_true(((const struct subject *)context)->manager, SBX_BACKEND_SECCOMP);
}

static void refuse(void *context)
{
	const struct subject *subject = context;
	sbx_policy *policy = NULL;
	sbx_error *error = NULL;

	if (sbx_policy_parse(subject->text, &policy, &error) != SBX_EPOLICY ||
	    !strstr(sbx_error_message(error), subject->cause))
		errx(EXIT_FAILURE, "expected a refusal that says \"%s\"", subject->cause);
	sbx_error_free(error);
}

static void compare_sizes(const struct pattern *kind, int few)
{
	struct subject subjects[2] = {{.text = compose(kind, few)},
				      {.text = compose(kind, few * GROWTH)}};
	struct contender contenders[2 * STEPS] = {
		{.name = "parse", .run = parse},	 {.name = "  ten times", .run = parse},
		{.name = "manager", .run = manage},	 {.name = "  ten times", .run = manage},
		{.name = "transform", .run = transform}, {.name = "  ten times", .run = transform},
		{.name = "launch", .run = launch},	 {.name = "  ten times", .run = launch},
	};
	sbx_error *error = NULL;
	char title[64];

	for (struct subject *at = subjects; at < subjects + 2; at++)
		if (sbx_policy_parse(at->text, &at->policy, &error) ||
		    sbx_manager_new(at->policy, &at->manager, &error))
			bench_check(error);
	for (size_t i = 0; i < COUNT(contenders); i++)
		contenders[i].context = &subjects[i % 2];
	snprintf(title, sizeof(title), "%d entries of %s", few, kind->name);
	bench_compare(title, contenders, COUNT(contenders), 5);
	printf("  Growth in CPU time:");
	for (size_t i = 0; i < COUNT(contenders); i += 2)
		printf("%s %s %.1f", i ? ";" : "", contenders[i].name,
		       contenders[i + 1].cpu_ms / contenders[i].cpu_ms);
	putchar('\n');
	for (struct subject *at = subjects; at < subjects + 2; at++) {
		sbx_manager_free(at->manager);
		sbx_policy_free(at->policy);
		free(at->text);
	}
}

static void compare_refusals(void)
{
	struct subject subjects[COUNT(excesses)];
	struct contender contenders[COUNT(excesses)];

	for (size_t i = 0; i < COUNT(excesses); i++) {
		const struct excess *excess = &excesses[i];

		subjects[i] = (struct subject){.text = compose(&excess->pattern, excess->count),
					       .cause = excess->cause};
		contenders[i] = (struct contender){
			.name = excess->pattern.name, .run = refuse, .context = &subjects[i]};
	}
	bench_compare("Refusal of a policy far past a limit", contenders, COUNT(contenders), 5);
	for (size_t i = 0; i < COUNT(excesses); i++)
		free(subjects[i].text);
}

static void populate(int count)
{
	char path[64];

	if (mkdir("files", 0755) || mkdir("folders", 0755) || symlink("folders", "link") ||
	    mkdir("ws", 0755))
		err(EXIT_FAILURE, "%s", top);
	for (int i = 0; i < count; i++) {
		snprintf(path, sizeof(path), "files/%d", i);
		if (close(creat(path, 0644)))
			err(EXIT_FAILURE, "%s", path);
		snprintf(path, sizeof(path), "folders/%d", i);
		if (mkdir(path, 0755))
			err(EXIT_FAILURE, "%s", path);
	}
}

int main(void)
{
	const int few = bench_is_brief() ? 10 : 1000;
	const char *clean_up[] = {"rm", "-r", top, NULL};
	char folder[] = "rules-XXXXXX";

	if (!mkdtemp(folder) || chdir(folder) || !getcwd(top, sizeof(top)))
		err(EXIT_FAILURE, "%s", folder);
	populate(few * GROWTH);
	for (size_t i = 0; i < COUNT(kinds); i++)
		compare_sizes(&kinds[i], few);
	compare_refusals();
	bench_spawn(clean_up);
	return 0;
}
