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
static char *read_git_link(const char *folder, const char *name, const char *label)
{
	AUTO_TEXT *path = text_join_path(folder, name);
	struct stat st;
	FILE *file = lstat(path, &st) == 0 && S_ISREG(st.st_mode) ? fopen(path, "re") : NULL;
	char line[PATH_MAX];
	const char *value =
		file && fgets(line, sizeof(line), file) ? text_after(line, label) : NULL;

	if (file)
		fclose(file);
	if (!value)
		return NULL;
	line[strcspn(line, "\n")] = '\0';
	AUTO_TEXT *target = text_join_path(*value == '/' ? "" : folder, value);
	return realpath(target, line) ? text_format("%s", line) : NULL;
}

/*
 * The main checkout of the repository that holds folder, which is cut short; or NULL. A command
 * could write a .git file, so a worktree counts only if its repository links back to it.
 */
static char *find_checkout(char *folder)
{
	AUTO_TEXT *dot_git = text_join_path(folder, ".git");

	if (access(dot_git, F_OK) < 0)
		return go_up(folder) ? find_checkout(folder) : NULL;
	AUTO_TEXT *private = read_git_link(folder, ".git", "gitdir: ");
	AUTO_TEXT *back = private ? read_git_link(private, "gitdir", "") : NULL;
	const char *common =
		back && strcmp(back, dot_git) == 0 ? strstr(private, "/.git/worktrees/") : NULL;
	return common ? text_format("%.*s", (int)(common - private), private)
		      : text_format("%s", folder);
}

/* Claude Code names a project by its path, with a dash for each UTF-16 unit but [A-Za-z0-9]. */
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
	const char *transcript = text_member(call->payload, "transcript_path", NULL);
	const char *end = transcript ? strrchr(transcript, '/') : NULL, *start = end;

	while (start && start > transcript && start[-1] != '/')
		start--;
	if (end && strncmp(name, start, (size_t)(end + 1 - start)) == 0)
		return true;
	AUTO_TEXT *directory = text_of_cwd();
	if (is_named_after(name, directory))
		return true;
	AUTO_TEXT *checkout = find_checkout(directory);
	return checkout && is_named_after(name, checkout);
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
		return *stated == '/' ? text_join_path(stated, "") : NULL;
	return home && *home == '/' ? text_join_path(home, codex ? ".codex/" : ".claude/") : NULL;
}

/* Whether an absolute path leads through a link in a folder that commands can write. */
static bool has_plantable_link(const char *path, int depth)
{
	AUTO_TEXT *at = text_format("%s", path);
	char target[PATH_MAX];
	bool found = false, more = true;

	while (more && !found) {
		ssize_t length = readlink(at, target, sizeof(target) - 1);

		found = length < 0 && errno != EINVAL && errno != ENOENT;
		more = go_up(at);
		if (length < 0)
			continue;
		target[length] = '\0';
		AUTO_TEXT *next = text_join_path(*target == '/' ? "" : at, target);
		found = depth == MOST_LINKS || hook_is_writable(at) ||
			has_plantable_link(next, depth + 1);
	}
	return found;
}

/* Whether path has no link after its first start bytes, and no second name by a hard link. */
static bool is_free_of_links(const char *path, size_t start)
{
	AUTO_TEXT *at = text_format("%s", path);
	struct stat st;

	for (bool last = true; strlen(at) > start; last = false) {
		if (lstat(at, &st) < 0) {
			if (errno != ENOENT)
				return false;
		} else if (last ? !S_ISREG(st.st_mode) || st.st_nlink != 1 : !S_ISDIR(st.st_mode)) {
			return false;
		}
		go_up(at);
	}
	return true;
}

static bool is_memory(const struct call *call, const char *path)
{
	AUTO_TEXT *top = agent_folder(call);
	const char *inside = top ? text_after(path, top) : NULL;
	const char *dot = inside ? strrchr(inside, '.') : NULL;

	/* Nothing hidden is memory, which also rules out "..". */
	return dot && strcmp(dot, ".md") == 0 && !strstr(inside, "/.") && !strstr(inside, "//") &&
	       is_in_memory_folder(call, inside) && is_free_of_links(path, strlen(top)) &&
	       !has_plantable_link(top, 0);
}

sbx_manager *hook_memory_manager(const struct call *call, const char *path)
{
	const char *home = getenv("HOME"), *in_home = home ? text_after(path, "~/") : NULL;
	AUTO_TEXT *expanded = in_home ? text_join_path(home, in_home) : NULL;

	/* A rule on a longer path wins, so a grant on the root leaves deny and protect in force. */
	return is_memory(call, expanded ? expanded : path) ? cli_new_manager("/") : NULL;
}
