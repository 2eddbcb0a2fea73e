/*
 * The files that Codex's apply_patch would change. Codex applies no part of a patch that it cannot
 * parse, so only the headers matter here.
 */
#include <string.h>

#include "cli/hook/hook.h"

struct parser {
	json_t *files;
	json_t *updated; /* the file whose changes are being read, or NULL */
};

static json_t *add_file(struct parser *parser, const char *path, bool removed)
{
	const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
	json_t *file;

	/* Codex would tidy "link/." into "link", and remove the link and not what it leads to. */
	if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
		cli_fail(SBX_EINVAL, "the patch: %.200s: expected a file's name", path);
	/* Codex makes a URL of the path, and some of its versions lose these on the way. */
	if (strpbrk(path, "\t\r"))
		cli_fail(SBX_EINVAL, "the patch: %.200s: a path holds a tab or a carriage return",
			 path);
	file = json_pack("{s:s,s:b}", "path", path, "removed", removed);
	if (json_array_append_new(parser->files, file) < 0)
		cli_need(NULL);
	return file;
}

static void parse_line(struct parser *parser, char *line)
{
	static const char move[] = "*** Move to: ";
	const char *path;

	/* Among a file's changes, an indented header is a line of context. */
	if (!parser->updated)
		line += text_leading_space(line);
	if (!text_after(line, "***"))
		return;
	/* Older versions keep the white space after this path. */
	if (text_trailing_space(line) && (path = text_after(line, move)))
		add_file(parser, path, false);
	line[strlen(line) - text_trailing_space(line)] = '\0';

	if ((path = text_after(line, "*** Update File: "))) {
		parser->updated = add_file(parser, path, false);
	} else if ((path = text_after(line, "*** Add File: "))) {
		add_file(parser, path, false);
		parser->updated = NULL;
	} else if ((path = text_after(line, "*** Delete File: "))) {
		add_file(parser, path, true);
		parser->updated = NULL;
	} else if (parser->updated && (path = text_after(line, move))) {
		add_file(parser, path, false);
		if (json_object_set_new(parser->updated, "removed", json_true()) < 0)
			cli_need(NULL);
	} else if (strcmp(line, "*** End Patch") == 0) {
		parser->updated = NULL;
	} else if (strcmp(line, "*** Begin Patch") != 0 && strcmp(line, "*** End of File") != 0) {
		/* Such as "*** Environment ID:", after which paths start somewhere else. */
		cli_fail(SBX_EINVAL, "the patch: cannot tell what this does: %.200s", line);
	}
}

json_t *hook_patch_files(const char *patch)
{
	struct parser parser = {.files = cli_need(json_array())};
	AUTO_TEXT *copy = text_format("%s", patch);
	char *rest = copy, *line;

	while ((line = strsep(&rest, "\n"))) {
		if (*line && line[strlen(line) - 1] == '\r')
			line[strlen(line) - 1] = '\0';
		parse_line(&parser, line);
	}
	if (!json_array_size(parser.files))
		cli_fail(SBX_EINVAL, "the patch names no file");
	return parser.files;
}
