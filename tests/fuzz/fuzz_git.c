/* A repository's configuration, which a command may have written, and its index. */
#include <string.h>

#include "access/git/config.h"
#include "access/git/index.h"
#include "access/git/state.h"
#include "fuzz.h"

/* Writes the setting as git would, with everything quoted. */
static bool respell(void *context, const char *key, const char *value)
{
	const char *first = strchr(key, '.'), *last = strrchr(key, '.');
	struct buf *text = context;

	EXPECT(!strchr(key, '\n'));
	if (git_config_harm(key, value) == GIT_HARMLESS)
		EXPECT(last && strncmp(key, "alias.", 6) != 0 && strncmp(key, "include", 7) != 0);
	if (!first || first == key)
		return true;
	buf_addf(text, "[%.*s%s", (int)(first - key), key, first < last ? " \"" : "");
	for (const char *at = first + 1; at < last; at++)
		buf_addf(text, "%s%c", strchr("\\\"", *at) ? "\\" : "", *at);
	buf_addf(text, "%s]%s%s", first < last ? "\"" : "", last + 1, value ? "=\"" : "");
	for (const char *at = value; at && *at; at++)
		buf_addf(text, "%s%c", strchr("\\\"\n", *at) ? "\\" : "", *at == '\n' ? 'n' : *at);
	buf_addf(text, "%s\n", value ? "\"" : "");
	return true;
}

void fuzz_one(char *input, size_t size)
{
	struct buf text = {0}, once = {0}, twice = {0};
	struct strv paths = {0};

	buf_add(&text, input, size);
	if (git_config_parse(&text, respell, &once)) {
		EXPECT(git_config_parse(&once, respell, &twice));
		EXPECT(strcmp(buf_text(&once), buf_text(&twice)) == 0);
	}
	git_index_submodules(&text, &paths);
	for (const struct git_state_file *file = git_state_files; file->folder; file++)
		git_state_fits(file->state, &text, NULL);
	strv_clear(&paths);
	buf_clear(&text);
	buf_clear(&once);
	buf_clear(&twice);
}
