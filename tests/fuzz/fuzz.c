#include "fuzz.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void fuzz_fail(const char *file, int line, const char *condition)
{
	dprintf(STDERR_FILENO, "%s:%d: does not hold: %s\n", file, line, condition);
	abort();
}

bool fuzz_succeeded(int rc, sbx_error **err)
{
	if (rc >= 0) {
		EXPECT(!*err);
		return true;
	}
	EXPECT(*err && (*err)->code == rc && error_name(rc) && (*err)->message[0]);
	error_free(*err);
	*err = NULL;
	return false;
}

void fuzz_expect_printable(const char *text)
{
	json_t *utf8 = json_string(text);

	EXPECT(utf8);
	json_decref(utf8);
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		EXPECT((*at >= ' ' || *at == '\n') && *at != 0x7f &&
		       (*at != 0xc2 || at[1] >= 0xa0));
}

void fuzz_split(const char *input, size_t size, struct strv *words)
{
	for (size_t at = 0; at < size; at += strlen(input + at) + 1)
		EXPECT(strv_add(words, input + at));
}

int fuzz_feed(const void *bytes, size_t size)
{
	static bool is_open;

	if (!is_open)
		is_open = dup2(memfd_create("input", 0), STDIN_FILENO) == STDIN_FILENO &&
			  setvbuf(stdin, NULL, _IONBF, 0) == 0;
	EXPECT(is_open && ftruncate(STDIN_FILENO, (off_t)size) == 0);
	EXPECT(pwrite(STDIN_FILENO, bytes, size, 0) == (ssize_t)size);
	EXPECT(lseek(STDIN_FILENO, 0, SEEK_SET) == 0);
	clearerr(stdin);
	return STDIN_FILENO;
}

sbx_manager *fuzz_manager(const char *policy)
{
	sbx_manager *manager = NULL;
	sbx_policy *parsed = NULL;

	EXPECT(sbx_policy_parse(policy, &parsed, NULL) == 0);
	EXPECT(sbx_manager_new(parsed, &manager, NULL) == 0);
	sbx_policy_free(parsed);
	return manager;
}

/* Gives the length of the mark if the data starts with it, or else 0. */
static size_t starts_with(const char *data, size_t size, const char *mark)
{
	return size >= strlen(mark) && memcmp(data, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
}

/*
 * In an input, /SCRATCH stands for the scratch folder. /NAME stands for a name a little short of
 * NAME_MAX, and /PATH likewise for PATH_MAX, since mutations alone seldom get as far as those.
 */
static void expand(const char *data, size_t size, struct buf *text)
{
	for (size_t at = 0, taken; at < size; at += taken) {
		const bool has_room = data[at] == '/' && text->length < 4 * (size_t)PATH_MAX;
		int names = 0;

		if (has_room && (taken = starts_with(data + at, size - at, "/SCRATCH")))
			buf_addf(text, "%s", scratch_path());
		else if (has_room && (taken = starts_with(data + at, size - at, "/NAME")))
			names = 1;
		else if (has_room && (taken = starts_with(data + at, size - at, "/PATH")))
			names = PATH_MAX / NAME_MAX;
		else
			buf_add(text, data + at, taken = 1);
		while (names--)
			buf_addf(text, "/%0*d", NAME_MAX - 4, 0);
	}
	EXPECT(!text->failed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const int outside = open(".", O_PATH);
	struct buf text = {0};
	char *input;

	expand((const char *)data, size, &text);
	/* With no spare room, so that reading past it shows. */
	input = malloc(text.length + 1);
	EXPECT(input && chdir(scratch_path()) == 0 && chdir("work") == 0);
	fuzz_one(memcpy(input, buf_text(&text), text.length + 1), text.length);
	EXPECT(fchdir(outside) == 0 && close(outside) == 0);
	free(input);
	buf_clear(&text);
	return 0;
}
