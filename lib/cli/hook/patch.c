/* The files that apply_patch would change. Codex rejects a bad patch whole, so headers suffice. */
#include <string.h>

#include "cli/hook/hook.h"

static json_t *add_file(json_t *files, const char *path, bool removed)
{
	const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;

	/* Codex would tidy "link/." into "link", and remove the link and not what it leads to. */
	if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
		cli_fail(SBX_EINVAL, "the patch: %.200s: expected a file's name", path);
	/* Codex makes a URL of the path, and some of its versions lose these on the way. */
	if (strpbrk(path, "\t\r"))
		cli_fail(SBX_EINVAL, "the patch: %.200s: a path holds a tab or a carriage return",
			 path);
	json_t *file = json_pack("{s:s,s:b}", "path", path, "removed", removed);
	if (json_array_append_new(files, file) < 0)
		cli_need(NULL);
	return file;
}

/* updated is the file whose changes are being read, or NULL. Returns that for the next line. */
static json_t *parse_line(json_t *files, json_t *updated, char *line)
{
	static const char move[] = "*** Move to: ";
	const char *path;

	/* Among a file's changes, an indented header is a line of context. */
	if (!updated)
		line += text_leading_space(line);
	if (!text_after(line, "***"))
		return updated;
	/* Older versions keep the white space after this path. */
	if (text_trailing_space(line) && (path = text_after(line, move)))
		add_file(files, path, false);
	line[strlen(line) - text_trailing_space(line)] = '\0';

	if (strcmp(line, "*** Begin Patch") == 0 || strcmp(line, "*** End of File") == 0)
		return updated;
	if ((path = text_after(line, "*** Update File: ")))
		return add_file(files, path, false);
	if (updated && (path = text_after(line, move))) {
		add_file(files, path, false);
		if (json_object_set_new(updated, "removed", json_true()) < 0)
			cli_need(NULL);
		return updated;
	}
	if ((path = text_after(line, "*** Add File: ")))
		add_file(files, path, false);
	else if ((path = text_after(line, "*** Delete File: ")))
		add_file(files, path, true);
	else if (strcmp(line, "*** End Patch") != 0)
		/* Such as "*** Environment ID:", after which paths start somewhere else. */
		cli_fail(SBX_EINVAL, "the patch: cannot tell what this does: %.200s", line);
	return NULL;
}

json_t *hook_patch_files(const char *patch)
{
	json_t *files = cli_need(json_array()), *updated = NULL;
	AUTO_TEXT *copy = text_format("%s", patch);

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		if (*line && line[strlen(line) - 1] == '\r')
			line[strlen(line) - 1] = '\0';
		updated = parse_line(files, updated, line);
	}
	if (!json_array_size(files))
		cli_fail(SBX_EINVAL, "the patch names no file");
	return files;
}
