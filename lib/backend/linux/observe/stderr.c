/*
 * Landlock refuses a secret unseen. Where the command's standard error is not captured, what it
 * writes there is looked at in passing, so that such a denial can still be inferred.
 */
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "backend/linux/i386.h"
#include "backend/linux/state.h"
#include "events/infer.h"

enum {
	WRITERS = 16,
	MOST_PIECES = 8,
	MOST_BYTES = 4096
};

/* Many programs write one message in several calls. */
static struct line {
	uint32_t writer;
	size_t length;
	char text[2 * MOST_BYTES + 1];
} lines[WRITERS];

static void examine(struct notification *notif, const char *text, size_t length)
{
	char link[32], cwd[PATH_MAX] = "";
	struct attempt attempt;

	if (!infer_may_name_secret(text, length) || !notif_attempt(notif, &attempt))
		return;
	snprintf(link, sizeof(link), "/proc/%u/cwd", notif->request.pid);
	if (readlink(link, cwd, sizeof(cwd) - 1) > 0)
		infer_secrets(&notif->run->denials, &attempt, cwd, text, length);
}

/* Of a long piece it takes the end, where a traceback has its cause. */
static void take(struct notification *notif, uint64_t address, size_t length)
{
	struct line *line = &lines[notif->request.pid % WRITERS];
	const size_t kept = length < MOST_BYTES ? length : MOST_BYTES;
	const char *end;

	if (line->writer != notif->request.pid || line->length > MOST_BYTES || kept < length)
		line->length = 0;
	line->writer = notif->request.pid;
	if (!kept || !notif_read(notif, address + length - kept, line->text + line->length, kept))
		return;
	line->length += kept;
	end = memrchr(line->text, '\n', line->length);
	if (!end++)
		return;
	examine(notif, line->text, (size_t)(end - line->text));
	line->length -= (size_t)(end - line->text);
	memmove(line->text, end, line->length);
}

void observe_complaint(struct notification *notif)
{
	const uint64_t address = notif_arg(notif, 'a'), count = notif_arg(notif, 'l');
	struct iovec pieces[MOST_PIECES];

	if (notif->request.data.nr == SYS_write)
		take(notif, address, count);
	else if (count <= MOST_PIECES && notif_read_parts(notif, address, 0, pieces, count))
		for (size_t i = 0; i < count; i++)
			take(notif, (uintptr_t)pieces[i].iov_base, pieces[i].iov_len);
}
