/* SPDX-License-Identifier: MIT */
/* The launch of a build action, as the number of its read-only inputs grows. */
#include "harness.h"

#include <err.h>
#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	PER_FOLDER = 100,
	TOP_MAX = 256,
	NAME_SIZE = 2 * TOP_MAX,
};

static const struct size {
	int inputs;
	size_t rounds;
} sizes[] = {{100, 101}, {1000, 15}, {10000, 3}};

static char top[TOP_MAX];
static int input_count;
static const char *command[4];

static char *input_path(char *path, const char *folder, int input)
{
	snprintf(path, NAME_SIZE, "%s/%s/%d/%d", top, folder, input / PER_FOLDER, input);
	return path;
}

static void make_folder(const char *path)
{
	if (mkdir(path, 0755) && errno != EEXIST)
		err(EXIT_FAILURE, "%s", path);
}

static void make_input(const char *folder, int input, const char *content)
{
	char path[NAME_SIZE];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%d", folder, input / PER_FOLDER);
	make_folder(path);
	file = fopen(input_path(path, folder, input), "we");
	if (!file || fputs(content, file) < 0 || fclose(file))
		err(EXIT_FAILURE, "%s", path);
}

static void grow_to(int inputs)
{
	char source[NAME_SIZE], target[NAME_SIZE];
	FILE *flags = fopen("flags", "ae");

	if (!flags)
		err(EXIT_FAILURE, "flags");
	for (; input_count < inputs; input_count++) {
		make_input("inputs", input_count, "input\n");
		make_input("execroot", input_count, "");
		fprintf(flags, "-M\n%s\n-m\n%s\n", input_path(source, "inputs", input_count),
			input_path(target, "execroot", input_count));
	}
	if (fclose(flags))
		err(EXIT_FAILURE, "flags");
}

struct root {
	const char *folder;
	sbx_manager *manager;
};

static struct root make_root(const char *folder)
{
	struct root root = {folder, NULL};
	sbx_policy *policy = NULL;
	sbx_error *error = NULL;

	make_folder(folder);
	if (sbx_policy_new(&policy, &error) ||
	    sbx_policy_set(policy, "workspace", folder, &error) ||
	    sbx_manager_new(policy, &root.manager, &error))
		bench_check(error);
	sbx_policy_free(policy);
	return root;
}

static void run_library(void *context)
{
	const struct root *root = context;
	char source[NAME_SIZE], target[NAME_SIZE];
	sbx_spec *spec = NULL;
	sbx_exec_env *env = NULL;
	sbx_result *result = NULL;
	sbx_error *error = NULL;

	if (sbx_spec_new(command, &spec, &error))
		bench_check(error);
	for (int i = 0; i < input_count; i++)
		if (sbx_spec_add_mount(spec, input_path(source, "inputs", i),
				       input_path(target, root->folder, i), false, &error))
			bench_check(error);
	if (sbx_transform(root->manager, spec, &env, &error) || sbx_run(env, &result, &error))
		bench_check(error);
	if (sbx_result_status(result) != 0 || sbx_result_backend(result) != SBX_BACKEND_SECCOMP)
		errx(EXIT_FAILURE, "%s failed, or was not confined", command[0]);
	sbx_result_free(result);
	sbx_exec_env_free(env);
	sbx_spec_free(spec);
}

/* The context is the words that start the program, two at most. */
static void run_program(void *context)
{
	char execroot[NAME_SIZE];
	const char *argv[6 + COUNT(command)], **word = argv;

	snprintf(execroot, sizeof(execroot), "%s/execroot", top);
	for (const char **start = context; *start; start++)
		*word++ = *start;
	*word++ = "-W";
	*word++ = execroot;
	*word++ = "@flags";
	*word++ = "--";
	for (size_t i = 0; i < COUNT(command); i++)
		*word++ = command[i];
	bench_spawn(argv);
}

static bool has_drop_in(const char *sbx)
{
	const char *argv[] = {sbx, "linux-sandbox", "--", "/bin/true", NULL};
	int status;
	pid_t pid;

	return posix_spawn(&pid, sbx, NULL, NULL, (char **)argv, environ) == 0 &&
	       waitpid(pid, &status, 0) == pid && status == 0;
}

static void compare(struct contender *contenders, size_t count, const struct size *size)
{
	char last[32], title[64];

	grow_to(size->inputs);
	/* The targets are empty, so this fails for a contender that mounts nothing. */
	snprintf(last, sizeof(last), "%d/%d", (input_count - 1) / PER_FOLDER, input_count - 1);
	command[0] = "/usr/bin/test";
	command[1] = "-s";
	command[2] = last;
	for (size_t i = 0; size == sizes && i < count; i++)
		contenders[i].run(contenders[i].context);

	command[0] = "/bin/true";
	command[1] = command[2] = NULL;
	snprintf(title, sizeof(title), "An action with %d inputs", size->inputs);
	bench_compare(title, contenders, count, size->rounds);
	printf("  Microseconds an input:");
	for (size_t i = 0; i < count; i++)
		printf("%s %s %.1f", i ? ";" : "", contenders[i].name,
		       contenders[i].wall_ms * 1000 / size->inputs);
	putchar('\n');
}

int main(void)
{
	char folder[] = "inputs-XXXXXX", sbx[PATH_MAX];
	const char *real[] = {getenv("BENCH_LINUX_SANDBOX"), NULL};
	const char *drop_in[] = {sbx, "linux-sandbox", NULL};
	const char *clean_up[] = {"rm", "-r", top, NULL};
	bool with_drop_in = realpath("../bin/sbx", sbx) && has_drop_in(sbx);
	struct contender contenders[4];
	struct root staged, bare;
	size_t count = 0;

	if (!mkdtemp(folder) || chdir(folder) || !getcwd(top, sizeof(top)))
		err(EXIT_FAILURE, "%s", folder);
	make_folder("inputs");
	staged = make_root("execroot");
	bare = make_root("bare");

	if (real[0])
		contenders[count++] = (struct contender){
			.name = "linux-sandbox", .run = run_program, .context = real};
	else
		puts("\nSKIP linux-sandbox: BENCH_LINUX_SANDBOX does not name it");
	contenders[count++] =
		(struct contender){.name = "sbx_run", .run = run_library, .context = &staged};
	contenders[count++] =
		(struct contender){.name = "sbx_run, bare", .run = run_library, .context = &bare};
	if (with_drop_in)
		contenders[count++] = (struct contender){
			.name = "sbx drop-in", .run = run_program, .context = drop_in};
	else
		puts("\nSKIP sbx drop-in: `sbx linux-sandbox` does not run");

	for (size_t i = 0; i < COUNT(sizes); i++)
		compare(contenders, count, &sizes[i]);
	sbx_manager_free(staged.manager);
	sbx_manager_free(bare.manager);
	bench_spawn(clean_up);
	return 0;
}
