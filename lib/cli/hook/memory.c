/* The agent's plan and memory files: its file tools may write them, and its commands may not. */
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/hook/hook.h"

enum {
	MOST_LINKS = 8,
	LONGEST_PROJECT_NAME = 200 /* Claude Code cuts a longer one there, and adds a hash */
};

/* Makes an absolute path that of its folder. False if it is the root already. */
static bool go_up(char *path)
{
	char *slash = strrchr(path, '/');

	if (!slash || strcmp(path, "/") == 0)
		return false;
	slash[slash == path] = '\0';
	return true;
}

/* The path in one of git's link files, made canonical, or NULL. The caller frees it. */
static char *read_git_link(const struct cli *cli, const char *folder, const char *name,
			   const char *label)
{
	char *path = text_join_path(cli, folder, name), line[PATH_MAX], *target = NULL;
	struct stat st;
	FILE *file = lstat(path, &st) == 0 && S_ISREG(st.st_mode) ? fopen(path, "re") : NULL;

	if (file && fgets(line, sizeof(line), file) && text_after(line, label)) {
		const char *value = text_after(line, label);

		line[strcspn(line, "\n")] = '\0';
		free(path);
		path = text_join_path(cli, *value == '/' ? "" : folder, value);
		target = realpath(path, NULL);
	}
	if (file)
		fclose(file);
	free(path);
	return target;
}

/*
 * The main checkout of the repository that holds folder, or NULL. The caller frees it. A command
 * could write a .git file, so a worktree counts only if its repository links back to it.
 */
static char *find_checkout(const struct cli *cli, const char *folder)
{
	char *top = cli_need(cli, strdup(folder)), *dot_git, *private, *back, *common;

	while (access(dot_git = text_join_path(cli, top, ".git"), F_OK) < 0) {
		free(dot_git);
		if (!go_up(top)) {
			free(top);
			return NULL;
		}
	}
	private = read_git_link(cli, top, ".git", "gitdir: ");
	back = private ? read_git_link(cli, private, "gitdir", "") : NULL;
	common = back && strcmp(back, dot_git) == 0 ? strstr(private, "/.git/worktrees/") : NULL;
	if (common) {
		free(top);
		top = cli_need(cli, strndup(private, (size_t)(common - private)));
	}
	free(back);
	free(private);
	free(dot_git);
	return top;
}

/* Claude Code names a project by its path, with a dash for each UTF-16 unit but A-Z, a-z and 0-9.
 */
static bool is_named_after(const char *name, const char *folder)
{
	size_t length = 0;

	for (const unsigned char *at = (const unsigned char *)folder; *at; at++) {
		for (int units = *at >= 0xf0 ? 2 : (*at & 0xc0) != 0x80; units > 0; units--) {
			if (length == LONGEST_PROJECT_NAME)
				return name[length] == '-';
			if (name[length++] != (isalnum(*at) ? *at : '-'))
				return false;
		}
	}
	return name[length] == '/';
}

/* name is the rest of a path, from the project's name on. Another project's memory is not ours. */
static bool is_this_project(const struct call *call, const char *name)
{
	const char *transcript =
		json_string_value(json_object_get(call->payload, "transcript_path"));
	const char *end = transcript ? strrchr(transcript, '/') : NULL, *start = end;
	char directory[PATH_MAX], *checkout;
	bool found;

	while (start && start > transcript && start[-1] != '/')
		start--;
	if (end && strncmp(name, start, (size_t)(end + 1 - start)) == 0)
		return true;
	if (!getcwd(directory, sizeof(directory)))
		cli_fail(call->cli, SBX_ESYSTEM, "cannot tell where sbx runs: %s", strerror(errno));
	checkout = find_checkout(call->cli, directory);
	found = is_named_after(name, directory) || (checkout && is_named_after(name, checkout));
	free(checkout);
	return found;
}

/* path is relative to the agent's own folder. */
static bool is_in_memory_folder(const struct call *call, const char *path)
{
	const char *project = text_after(path, "projects/");

	if (call->agent == AGENT_CODEX)
		return text_after(path, "memories/");
	return text_after(path, "plans/") || text_after(path, "agent-memory/") ||
	       (project && text_after(project + strcspn(project, "/"), "/memory/") &&
		is_this_project(call, project));
}

/* With a final slash, or NULL if there is none. The caller frees it. */
static char *agent_folder(const struct call *call)
{
	bool codex = call->agent == AGENT_CODEX;
	const char *stated = getenv(codex ? "CODEX_HOME" : "CLAUDE_CONFIG_DIR");
	const char *home = getenv("HOME");

	if (stated && *stated)
		return *stated == '/' ? text_join_path(call->cli, stated, "") : NULL;
	return home && *home == '/'
		       ? text_join_path(call->cli, home, codex ? ".codex/" : ".claude/")
		       : NULL;
}

/* Whether an absolute path leads through a link in a folder that commands can write. */
static bool has_plantable_link(const struct cli *cli, const char *path, int depth)
{
	char *at = cli_need(cli, strdup(path)), target[PATH_MAX];
	bool found = false, more = true;

	while (more && !found) {
		ssize_t length = readlink(at, target, sizeof(target) - 1);
		char *next;

		found = length < 0 && errno != EINVAL && errno != ENOENT;
		more = go_up(at);
		if (length < 0)
			continue;
		target[length] = '\0';
		next = text_join_path(cli, *target == '/' ? "" : at, target);
		found = depth == MOST_LINKS || hook_is_writable(cli, at) ||
			has_plantable_link(cli, next, depth + 1);
		free(next);
	}
	free(at);
	return found;
}

/* Whether path has no link after its first start bytes, and no second name by a hard link. */
static bool is_free_of_links(const struct cli *cli, const char *path, size_t start)
{
	char *at = cli_need(cli, strdup(path));
	bool plain = true, last = true;
	struct stat st;

	for (; plain && strlen(at) > start; go_up(at), last = false) {
		if (lstat(at, &st) < 0)
			plain = errno == ENOENT;
		else
			plain = last ? S_ISREG(st.st_mode) && st.st_nlink == 1
				     : S_ISDIR(st.st_mode);
	}
	free(at);
	return plain;
}

static bool is_markdown(const char *path)
{
	const char *dot = strrchr(path, '.');

	return dot && strcmp(dot, ".md") == 0;
}

static bool is_memory(const struct call *call, const char *path)
{
	char *top = agent_folder(call);
	const char *inside = top ? text_after(path, top) : NULL;
	/* Nothing hidden is memory, which also rules out "..". */
	bool found = inside && is_markdown(inside) && !strstr(inside, "/.") &&
		     !strstr(inside, "//") && is_in_memory_folder(call, inside) &&
		     is_free_of_links(call->cli, path, strlen(top)) &&
		     !has_plantable_link(call->cli, top, 0);

	free(top);
	return found;
}

static char *option_word(const struct cli *cli, const char *flag, const char *value)
{
	struct text word;

	text_open(&word, cli);
	text_put(&word, "--");
	text_put(&word, flag);
	text_put(&word, "=");
	text_put(&word, value);
	return text_close(&word);
}

/* A rule on a longer path wins, so a grant on the root leaves every deny and protect in force. */
static sbx_manager *manager_with_root_writable(const struct hook *hook)
{
	size_t count = hook->policy_flags.count;
	char **argv = cli_need(&hook->cli, calloc(count + 3, sizeof(*argv)));
	struct cli wider = {.failure = HOOK_BLOCK};

	argv[0] = cli_need(&hook->cli, strdup("hook"));
	for (size_t i = 0; i < count; i++)
		argv[i + 1] = option_word(&hook->cli, hook->policy_flags.items[i],
					  hook->policy_values.items[i]);
	argv[count + 1] = option_word(&hook->cli, "write", "/");
	optind = 1;
	cli_start(&wider, (int)count + 2, argv, NULL, NULL, NULL);
	for (size_t i = 0; argv[i]; i++)
		free(argv[i]);
	free(argv);
	return wider.manager;
}

sbx_manager *hook_memory_manager(const struct call *call, const char *path)
{
	const char *home = getenv("HOME"), *in_home = home ? text_after(path, "~/") : NULL;
	char *expanded = in_home ? text_join_path(call->cli, home, in_home) : NULL;
	bool found = is_memory(call, expanded ? expanded : path);

	free(expanded);
	return found ? manager_with_root_writable(call->hook) : NULL;
}
