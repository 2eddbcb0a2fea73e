/*
 * Writing in place to a file that has a role. The command gets a file in memory, and the real one
 * follows it whenever its content fits.
 *
 * No call tells us of a write or a close, so the writer might read the real file before we have
 * caught up. A lease makes it wait. Without leases, its next brokered call or fork does.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backend/linux/broker/git/git.h"
#include "supervisor/platform.h"
#include "util/fd.h"
#include "util/path.h"

enum {
	MOST_STAGES = 64,
	MOST_WARNINGS = 16,
	MOST_READS = 64 /* of events, in one turn */
};

struct stage {
	struct run *run;
	int written, real;
	int watch; /* -1 if the user's are used up, and then we look at each turn */
	bool leased, changed, closed;
	int error; /* why the real file lacks the latest content, or 0 */
	struct strv kept;
	char program[32];
	struct git_spot spot;
};

static struct stage *stages[MOST_STAGES];
static size_t stage_count;
static int events = -1;

static void catch_up(struct stage *s)
{
	struct buf text = {0};
	struct stat st;

	s->changed = false;
	s->error = fstat(s->written, &st) < 0 ? errno : git_read_file(s->written, &text);
	if (s->error == EFBIG ||
	    (!s->error && !git_content_fits(s->run, &s->spot, &text, &s->kept)))
		s->error = EACCES;
	if (!s->error)
		s->error = git_copy_into(s->real, &text, &st);
	if (s->spot.role < GIT_STATE)
		git_forget_repositories();
	buf_clear(&text);
}

/* The command was told that its writes had succeeded. */
static void tell_of_loss(const struct stage *s)
{
	static int told;
	char text[PATH_MAX + 128];

	if (s->error == EACCES)
		git_report(s->run, &(struct attempt){.program = s->program[0] ? s->program : NULL},
			   s->spot.path);
	snprintf(text, sizeof(text), "what was written to %s is discarded: %s", s->spot.path,
		 s->error == EACCES ? "git might run a program because of it" : strerror(s->error));
	for (char *at = text; *at; at++)
		if ((unsigned char)*at < ' ')
			*at = '?';
	if (told++ < MOST_WARNINGS)
		run_warn(s->run, text);
}

static bool is_awaited(const struct stage *s)
{
	return s->leased && fcntl(s->real, F_GETLEASE) != F_WRLCK;
}

static void end_lease(struct stage *s)
{
	if (s->leased)
		fcntl(s->real, F_SETLEASE, F_UNLCK);
	s->leased = false;
}

static void release(struct stage *s)
{
	if (s->watch >= 0)
		inotify_rm_watch(events, s->watch);
	fd_close(&s->written);
	fd_close(&s->real);
	strv_clear(&s->kept);
	free(s);
}

static void finish(size_t index)
{
	struct stage *s = stages[index];

	/* While it is still listed, since judging may mean reading the real file. */
	catch_up(s);
	stage_count--;
	for (size_t i = index; i < stage_count; i++)
		stages[i] = stages[i + 1];
	end_lease(s);
	if (s->error)
		tell_of_loss(s);
	release(s);
}

static void note_event(const struct inotify_event *event)
{
	for (size_t i = 0; i < stage_count; i++) {
		if (stages[i]->watch != event->wd && !(event->mask & IN_Q_OVERFLOW))
			continue;
		stages[i]->changed = true;
		stages[i]->closed |= (event->mask & IN_CLOSE_WRITE) != 0;
	}
}

static void read_events(void)
{
	_Alignas(struct inotify_event) char bytes[4096];
	const struct inotify_event *event;
	ssize_t got;

	for (int i = 0; i < MOST_READS && (got = read(events, bytes, sizeof(bytes))) > 0; i++) {
		for (const char *at = bytes; at < bytes + got; at += sizeof(*event) + event->len) {
			event = (const void *)at;
			note_event(event);
		}
	}
}

/* Only a file that nobody has open for writing can be leased for reading. */
static void look_unwatched(struct stage *s)
{
	s->closed = fcntl(s->written, F_SETLEASE, F_RDLCK) == 0;
	s->changed = true;
}

bool git_stage_serve(void)
{
	/* Judging one file may mean reading another, which brings us here again. */
	static int depth;
	const bool outermost = depth++ == 0;
	bool let_go = false;

	if (stage_count && outermost)
		read_events();
	for (size_t i = 0; i < stage_count;) {
		struct stage *s = stages[i];
		const bool awaited = is_awaited(s);

		let_go |= awaited;
		if (outermost && s->watch < 0 && !s->closed)
			look_unwatched(s);
		if (outermost && s->closed) {
			finish(i);
			continue;
		}
		if (outermost && (s->changed || awaited))
			catch_up(s);
		if (awaited)
			end_lease(s);
		i++;
	}
	depth--;
	return let_go;
}

int git_stage_fd(const struct run *run)
{
	(void)run;
	return stage_count ? events : -1;
}

void git_stage_end(const char *folder)
{
	for (size_t i = 0; i < stage_count; i++)
		stages[i]->closed |= path_within(stages[i]->spot.path, folder);
	git_stage_serve();
}

int git_stage_reopen(int fd, int flags)
{
	int opened;

	do
		opened = open(link_to(fd).text, flags | O_NONBLOCK | O_CLOEXEC);
	while (opened < 0 && errno == EWOULDBLOCK && git_stage_serve());
	return opened;
}

/* The supervisor's loop wakes on this signal, whereas SIGIO would end it. */
static bool take_lease(int fd, int kind)
{
	return fcntl(fd, F_SETSIG, SIGCHLD) == 0 && fcntl(fd, F_SETLEASE, kind) == 0;
}

/* Takes written, which is open only for reading. NULL with errno set if it fails. */
static struct stage *start(struct notification *notif, const struct git_spot *spot, int written,
			   int real)
{
	struct stage *s = written >= 0 && stage_count < MOST_STAGES ? malloc(sizeof(*s)) : NULL;
	struct attempt attempt;

	if (!s) {
		fd_close(&written);
		errno = ENFILE;
		return NULL;
	}
	*s = (struct stage){
		.run = notif->run, .written = written, .real = fd_dup(real), .spot = *spot};
	if (events < 0)
		events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	s->watch = inotify_add_watch(events, link_to(written).text,
				     IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE);
	if (s->real < 0 || fcntl(written, F_SETSIG, SIGCHLD) < 0) {
		release(s);
		errno = ENFILE;
		return NULL;
	}
	if (notif_attempt(notif, &attempt) && attempt.program)
		snprintf(s->program, sizeof(s->program), "%s", attempt.program);
	s->leased = take_lease(real, F_WRLCK);
	return stages[stage_count++] = s;
}

int git_stage_open(struct notification *notif, const struct git_spot *spot, int real, int flags)
{
	int memory = memfd_create("git", MFD_CLOEXEC);
	struct buf text = {0};
	struct stage *s = NULL;
	struct stat st;
	int given = -1, written = -1;
	int error = memory < 0 || fstat(real, &st) < 0 ? errno : git_read_file(real, &text);

	/* Before it gets the real file's mode, which may allow neither. */
	if (!error) {
		given = notif_hold(notif,
				   open(link_to(memory).text,
					(flags & (O_WRONLY | O_RDWR | O_APPEND)) | O_CLOEXEC));
		written = given < 0 ? -1 : open(link_to(memory).text, O_RDONLY | O_CLOEXEC);
		error = written < 0 ? errno : git_copy_into(memory, &text, &st);
	}
	if (!error && (flags & O_TRUNC))
		error = outcome(ftruncate(memory, 0));
	fd_close(&memory);
	if (error)
		fd_close(&written);
	else if (!(s = start(notif, spot, written, real)))
		error = errno;
	if (s)
		s->closed = !(flags & (O_WRONLY | O_RDWR));
	if (s)
		git_content_keep(spot, &text, &s->kept);
	buf_clear(&text);
	return error ? error : caller_give(notif, given, flags & O_CLOEXEC);
}

bool git_stage_has_writer(int fd)
{
	if (!take_lease(fd, F_RDLCK))
		return errno == EAGAIN;
	fcntl(fd, F_SETLEASE, F_UNLCK);
	return false;
}

int git_stage_adopt(struct notification *notif, const struct git_spot *spot, int old, int real)
{
	struct stage *s = start(notif, spot, fd_dup(old), real);

	if (!s)
		return errno;
	look_unwatched(s);
	return 0;
}
