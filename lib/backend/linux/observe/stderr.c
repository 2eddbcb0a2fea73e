/*
 * Landlock refuses a secret unseen. Where the command's standard error is not captured, what it
 * writes there is looked at in passing, so that such a denial can still be inferred.
 */
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/linux/i386.h"
#include "backend/linux/state.h"
#include "events/infer.h"
#include "supervisor/linux/proc.h"
#include "util/array.h"

/* Of a long piece this takes the end, where a traceback has its cause. */
static void take(struct notification *notif, uint64_t address, size_t length)
{
	const pid_t tid = (pid_t)notif->request.pid;
	struct partial_line *line =
		&linux_state(notif->run)->observer.lines[tid % OBSERVER_WRITERS];
	const size_t kept = length < OBSERVER_LINE_BYTES ? length : OBSERVER_LINE_BYTES;
	struct attempt attempt;

	if (line->writer != tid || line->length > OBSERVER_LINE_BYTES || kept < length)
		line->length = 0;
	line->writer = tid;
	if (!kept || !notif_read(notif, address + length - kept, line->text + line->length, kept))
		return;
	line->length += kept;
	const char *end = memrchr(line->text, '\n', line->length);
	if (!end)
		return;
	const size_t whole = (size_t)(end + 1 - line->text);
	if (infer_may_name_secret(line->text, whole) && notif_attempt(notif, &attempt)) {
		char cwd[PATH_MAX] = "";

		if (readlink(task_path(tid, "cwd").text, cwd, sizeof(cwd) - 1) > 0)
			infer_secrets(run_denials(notif->run, &attempt), &attempt, cwd, line->text,
				      whole);
	}
	line->length -= whole;
	memmove(line->text, end + 1, line->length);
}

void observe_complaint(struct notification *notif)
{
	const uint64_t address = notif_arg(notif, 'a'), count = notif_arg(notif, 'l');
	struct iovec pieces[8];

	if (notif->request.data.nr == SYS_write)
		take(notif, address, count);
	else if (count <= ARRAY_SIZE(pieces) && notif_read_parts(notif, address, 0, pieces, count))
		for (size_t i = 0; i < count; i++)
			take(notif, (uintptr_t)pieces[i].iov_base, pieces[i].iov_len);
}
