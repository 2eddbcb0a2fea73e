/* Reading records from a log that may be damaged, growing, truncated or rotated. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/audit/audit.h"

enum {
	CHUNK = 1 << 16,
	LONGEST_LINE = 16 << 20, /* several times the longest argument list */
	HEAD = 128,		 /* reaches past the first record's time */
	PAUSE_MS = 100
};

struct source {
	int fd;
	struct stat st;
	char *bytes; /* those from start to end are read, and not yet taken */
	size_t start, scanned, end, room;
	bool discarding; /* up to the next newline */
	char head[HEAD];
	size_t head_length;
};

struct audit_log {
	const char *path;
	bool follow;
	/* A run that began before a rotation still appends to the old file when it ends. */
	struct source *current, *rotated;
	json_t *record;
	size_t skipped;
};

static _Noreturn void fail(const struct audit_log *log, const char *action)
{
	cli_fail(SBX_ESYSTEM, "cannot %s %s: %s", action, log->path, strerror(errno));
}

static bool is_stdin(const struct audit_log *log)
{
	return strcmp(log->path, "-") == 0;
}

/* NULL if the file is yet to come. */
static struct source *open_source(const struct audit_log *log)
{
	int fd = is_stdin(log) ? dup(STDIN_FILENO) : open(log->path, O_RDONLY | O_NOCTTY);
	struct stat st;

	if (fd < 0 && errno == ENOENT && log->follow)
		return NULL;
	if (fd < 0 || fstat(fd, &st) < 0)
		fail(log, "open");
	struct source *source = cli_need(malloc(sizeof(*source)));
	*source = (struct source){.fd = fd, .st = st, .room = CHUNK + 1};
	source->bytes = cli_need(malloc(source->room));
	return source;
}

static void close_source(struct source *source)
{
	if (!source)
		return;
	close(source->fd);
	free(source->bytes);
	free(source);
}

/* Starts a byte early, to learn whether a line begins at offset. */
static void seek_source(const struct audit_log *log, struct source *source, off_t offset)
{
	if (lseek(source->fd, offset - (offset > 0), SEEK_SET) < 0)
		fail(log, "go back in");
	source->start = source->scanned = source->end = source->head_length = 0;
	source->discarding = offset > 0;
}

static bool may_grow(const struct audit_log *log, const struct source *source)
{
	return log->follow && S_ISREG(source->st.st_mode);
}

/* The size is not enough to tell by, since the file may have grown back already. */
static bool was_truncated(struct source *source)
{
	char head[HEAD];
	ssize_t length = pread(source->fd, head, sizeof(head), 0);
	off_t offset = lseek(source->fd, 0, SEEK_CUR);

	if (length < 0 || fstat(source->fd, &source->st) < 0)
		return false;
	if (source->st.st_size < offset || (size_t)length < source->head_length ||
	    memcmp(head, source->head, source->head_length) != 0)
		return true;
	memcpy(source->head, head, length);
	source->head_length = length;
	return false;
}

/* Reads a chunk, when the bytes that are held have no newline. False at the end of the file. */
static bool fill(struct audit_log *log, struct source *source)
{
	if (!source->discarding && source->end - source->start > LONGEST_LINE) {
		source->discarding = true;
		log->skipped++;
	}
	source->scanned = source->end = source->discarding ? 0 : source->end - source->start;
	if (source->start)
		memmove(source->bytes, source->bytes + source->start, source->end);
	source->start = 0;
	/* The last line may need one more byte, for the newline that it lacks. */
	if (source->room <= source->end + CHUNK) {
		source->room *= 2;
		source->bytes = cli_need(realloc(source->bytes, source->room));
	}

	const ssize_t length = read(source->fd, source->bytes + source->end, CHUNK);
	if (length < 0)
		fail(log, "read");
	if (may_grow(log, source) && was_truncated(source)) {
		log->skipped += source->end > 0;
		seek_source(log, source, 0);
		return true;
	}
	source->end += length;
	return length > 0;
}

static char *next_line(struct audit_log *log, struct source *source, size_t *length)
{
	for (;;) {
		char *line = source->bytes + source->start;
		char *newline = memchr(source->bytes + source->scanned, '\n',
				       source->end - source->scanned);

		if (newline) {
			*newline = '\0';
			*length = newline - line;
			source->scanned = source->start += *length + 1;
			if (!source->discarding)
				return line;
			source->discarding = false;
		} else if (!fill(log, source)) {
			if (!source->end || may_grow(log, source))
				return NULL;
			source->bytes[source->end++] = '\n';
		}
	}
}

static json_t *next_record(struct audit_log *log, struct source *source, const char **line)
{
	size_t length;

	while (source && (*line = next_line(log, source, &length))) {
		/* Integers are read as reals, so that none in an unknown field is too large. */
		json_t *record =
			json_loadb(*line, length, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);

		if (json_is_number(json_object_get(record, "version")) &&
		    text_member(record, "time", NULL) && text_member(record, "outcome", NULL))
			return record;
		json_decref(record);
		/* Two writers that end the same torn line leave an empty one. */
		log->skipped += length > 0;
	}
	return NULL;
}

struct audit_log *audit_log_open(const char *path, bool follow)
{
	struct audit_log *log = cli_need(malloc(sizeof(*log)));

	*log = (struct audit_log){.path = path, .follow = follow};
	log->current = open_source(log);
	if (!log->current)
		cli_say(stderr, "sbx: waiting for %s to appear", path);
	return log;
}

const json_t *audit_log_next(struct audit_log *log, const char **line)
{
	json_decref(log->record);
	log->record = next_record(log, log->rotated, line);
	if (!log->record)
		log->record = next_record(log, log->current, line);
	return log->record;
}

off_t audit_log_size(const struct audit_log *log)
{
	return log->current ? log->current->st.st_size : 0;
}

void audit_log_seek(struct audit_log *log, off_t offset)
{
	if (log->current)
		seek_source(log, log->current, offset);
	log->skipped = 0;
}

void audit_log_report_skipped(struct audit_log *log)
{
	if (log->skipped)
		fprintf(stderr, "sbx: skipped %zu torn or foreign line%s\n", log->skipped,
			log->skipped == 1 ? "" : "s");
	log->skipped = 0;
}

/* Polling, unlike inotify, works on every system and on network file systems. */
bool audit_log_wait(struct audit_log *log)
{
	struct source *old = log->current, *fresh = NULL;
	struct stat st;

	if (old && !may_grow(log, old))
		return false;
	/* Another file under the same name means that the log was rotated. */
	if (!is_stdin(log) && stat(log->path, &st) == 0 &&
	    !(old && st.st_dev == old->st.st_dev && st.st_ino == old->st.st_ino))
		fresh = open_source(log);
	if (fresh) {
		log->skipped += log->rotated && log->rotated->end;
		close_source(log->rotated);
		log->rotated = old;
		log->current = fresh;
	}
	return poll(&(struct pollfd){STDOUT_FILENO, 0, 0}, 1, PAUSE_MS) <= 0;
}

void audit_log_close(struct audit_log *log)
{
	close_source(log->current);
	close_source(log->rotated);
	json_decref(log->record);
	free(log);
}
