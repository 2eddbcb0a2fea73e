/* The arguments of linux-sandbox, split at each NUL, and the policy that they are turned into. */
#include <errno.h>

#include "cli/linux_sandbox/linux_sandbox.h"
#include "fuzz.h"

/* Each may double the table. The product stops at a million, which is too slow for a search. */
enum {
	MOST_MOUNTS = 10
};

static struct strv words;

/* The file named by the digit N holds the Nth word from the end, and so may name itself. */
static char *read_file(const char *name)
{
	const size_t back = (size_t)(name[0] - '0');

	errno = ENOENT;
	return back <= 9 && back < words.count ? strdup(words.items[words.count - 1 - back]) : NULL;
}

static void expect_absolute(const struct words *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		EXPECT(paths->items[i][0] == '/');
}

static void check_args(const struct bazel_args *args)
{
	EXPECT(args->command.count && !args->command.items[args->command.count]);
	EXPECT(args->sources.count == args->targets.count);
	EXPECT(args->timeout >= 0 && args->kill_delay >= 0);
	EXPECT(!args->debug_file || args->debug_file[0] == '/');
	expect_absolute(&args->writable);
	expect_absolute(&args->tmpfs);
	expect_absolute(&args->sources);
	expect_absolute(&args->targets);
}

struct parsing {
	const struct strv *line;
	struct bazel_args args;
};

static void parse(void *context)
{
	struct parsing *parsing = context;

	bazel_parse(strv_items(parsing->line), read_file, &parsing->args);
}

/* After "--", no word may be taken for a flag or a file. */
static void check_command(void)
{
	struct strv line = {0};
	struct parsing parsed = {.line = &line};

	EXPECT(strv_add(&line, "--") && strv_add_all(&line, strv_items(&words)));
	EXPECT(run_to_exit(parse, &parsed) == (words.count ? 0 : EXIT_FAILURE));
	EXPECT(parsed.args.command.count == words.count);
	for (size_t i = 0; i < words.count; i++)
		EXPECT(strcmp(parsed.args.command.items[i], words.items[i]) == 0);
	if (words.count)
		bazel_args_clear(&parsed.args);
	strv_clear(&line);
}

static void make_policy(void *args)
{
	char *cwd = NULL;
	sbx_policy *policy = bazel_policy(args, &cwd);
	sbx_manager *manager = NULL;
	sbx_error *err = NULL;

	EXPECT(cwd[0] == '/');
	if (fuzz_succeeded(sbx_manager_new(policy, &manager, &err), &err))
		sbx_manager_free(manager);
	sbx_policy_free(policy);
	free(cwd);
}

void fuzz_one(char *input, size_t size)
{
	struct parsing parsed = {.line = &words};

	cli.failure = EXIT_FAILURE;
	fuzz_split(input, size, &words);
	check_command();
	if (run_to_exit(parse, &parsed) == 0) {
		check_args(&parsed.args);
		if (parsed.args.sources.count <= MOST_MOUNTS)
			EXPECT(run_to_exit(make_policy, &parsed.args) <= EXIT_FAILURE);
		bazel_args_clear(&parsed.args);
	} else {
		EXPECT(printed_errors[0]);
	}
	strv_clear(&words);
}
