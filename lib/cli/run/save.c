/* Saving a grant in the --policy file. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/run/terminal.h"

static const char *path;
static char *known; /* its text */
static struct stat identity;

/* NULL unless it is a regular file, and holds no NUL. */
static char *read_text(int fd, struct stat *st)
{
	if (fstat(fd, st) < 0 || !S_ISREG(st->st_mode))
		return NULL;
	char *text = cli_need(calloc(1, (size_t)st->st_size + 1));

	if (pread(fd, text, (size_t)st->st_size, 0) == st->st_size &&
	    strlen(text) == (size_t)st->st_size)
		return text;
	free(text);
	return NULL;
}

const char *save_open(void)
{
	path = cli_find("policy") ? cli_find("policy")->argument : NULL;
	const int fd = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;

	if (fd >= 0) {
		free(known);
		known = read_text(fd, &identity);
		close(fd);
	}
	return known ? path : NULL;
}

const char *save_text(void)
{
	return known;
}

/*
 * The command could change a new file in a writable folder before it was renamed, so this writes in
 * place. The end goes first, and a full disk then leaves the old text whole.
 */
static bool overwrite(int fd, const char *text)
{
	const size_t had = strlen(known), length = strlen(text);
	const size_t start = had < length ? had : length;

	errno = ENOSPC;
	if (pwrite(fd, text + start, length - start, (off_t)start) != (ssize_t)(length - start)) {
		(void)!ftruncate(fd, (off_t)had);
		return false;
	}
	return pwrite(fd, text, start, 0) == (ssize_t)start && ftruncate(fd, (off_t)length) == 0 &&
	       fsync(fd) == 0;
}

static char *save_through(int fd, const char *grant)
{
	struct stat st;
	AUTO_TEXT *now = read_text(fd, &st);
	sbx_policy *policy = NULL;
	sbx_error *error = NULL;
	const char *why = NULL;

	if (!now || st.st_dev != identity.st_dev || st.st_ino != identity.st_ino ||
	    strcmp(now, known) != 0)
		return text_format("%s has changed since the start", path);
	AUTO_TEXT *text = policy_text_add(known, grant, &why);

	if (!text)
		return text_format("%s: %s", path, why);
	if (sbx_policy_parse(text, &policy, &error) < 0) {
		char *message =
			text_format("%s would not load: %s", path, sbx_error_message(error));

		sbx_error_free(error);
		return message;
	}
	sbx_policy_free(policy);
	if (!overwrite(fd, text))
		return text_format("cannot write %s: %s", path, strerror(errno));
	free(known);
	known = text_format("%s", text);
	return NULL;
}

char *save_grant(const char *grant)
{
	if (!known)
		return text_format("%s", path ? "--policy names no regular file of UTF-8 text"
					      : "this command has no --policy file");
	const int fd = open(path, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0)
		return text_format("cannot write %s: %s", path, strerror(errno));
	char *why = save_through(fd, grant);

	close(fd);
	return why;
}
