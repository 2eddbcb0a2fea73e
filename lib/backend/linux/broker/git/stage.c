/*
 * Writing in place to a file that has a role. The command gets a file in memory, the stage, and
 * the real file follows it whenever its content fits.
 *
 * No call tells us of a write or a close, so the writer might read the real file before we have
 * caught up. A lease makes it wait. Without leases, its next brokered call or fork does.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/mman.h>

#include "access/git/repository.h"
#include "backend/linux/broker/git/git.h"
#include "supervisor/platform.h"

enum {
	MOST_WARNINGS = 16,
	MOST_READS = 64 /* of events, in one turn */
};

struct git_stage {
	struct run *run;
	int written, real;
	int watch; /* -1 if the user's are used up, and then we look at each turn */
	bool leased, changed, closed;
	int error; /* why the real file lacks the latest content, or 0 */
	struct strv kept;
	char program[32];
	int64_t command;
	struct git_spot spot;
};

int git_write_file(int fd, const struct buf *text, const struct stat *st)
{
	AUTO_BUF present = {0};

	/* Git outside must not find its configuration empty because a command has opened it. */
	if (git_read_file(fd, &present) != 0 || !git_same_text(&present, text)) {
		TRY_ERRNO(outcome(ftruncate(fd, 0)));
		const ssize_t written = pwrite(fd, buf_text(text), text->length, 0);
		if (written != (ssize_t)text->length) {
			const int error = written < 0 ? errno : ENOSPC;

			/* The start of a harmless text need not be harmless. */
			return ftruncate(fd, 0) < 0 ? errno : error;
		}
	}
	/* Not every file system has these, and only a file's owner can set them. */
	fchmod(fd, st->st_mode & 0777);
	futimens(fd, (const struct timespec[]){st->st_atim, st->st_mtim});
	return 0;
}

static void catch_up(struct git_stage *s)
{
	AUTO_BUF text = {0};
	struct stat st;

	s->changed = false;
	s->error = fstat(s->written, &st) < 0 ? errno : git_read_file(s->written, &text);
	if (s->error == EFBIG ||
	    (!s->error && !git_content_fits(s->run, &s->spot, &text, &s->kept)))
		s->error = EACCES;
	if (!s->error)
		s->error = git_write_file(s->real, &text, &st);
	if (s->spot.role < GIT_STATE)
		git_guard_forget(&git_broker(s->run)->guard);
}

static void end_lease(struct git_stage *s)
{
	if (s->leased)
		fcntl(s->real, F_SETLEASE, F_UNLCK);
	s->leased = false;
}

static void release(struct git_stage *s)
{
	if (s->watch >= 0)
		inotify_rm_watch(git_broker(s->run)->inotify, s->watch);
	fd_close(&s->written);
	fd_close(&s->real);
	strv_clear(&s->kept);
	free(s);
}

static void finish(struct git_broker *git, size_t index)
{
	struct git_stage *s = git->stages[index];

	/* The stage stays listed for this, since judging may mean reading the real file. */
	catch_up(s);
	git->stage_count--;
	for (size_t i = index; i < git->stage_count; i++)
		git->stages[i] = git->stages[i + 1];
	end_lease(s);
	/* The command was told that its writes had succeeded. */
	if (s->error == EACCES)
		git_report(s->run,
			   &(struct attempt){.program = s->program[0] ? s->program : NULL,
					     .command = s->command},
			   s->spot.path, GIT_NARROW);
	if (s->error && git->warnings++ < MOST_WARNINGS)
		warn_of_loss(s->run, s->command, s->spot.path,
			     s->error == EACCES ? "git might run a program because of it"
						: strerror(s->error));
	release(s);
}

static void take_event(struct git_stage *s, const struct inotify_event *event)
{
	if (s->watch != event->wd && !(event->mask & IN_Q_OVERFLOW))
		return;
	s->changed = true;
	s->closed |= (event->mask & IN_CLOSE_WRITE) != 0;
}

/* Only files are watched, so no event is followed by a name. */
static void read_events(struct git_broker *git)
{
	_Alignas(struct inotify_event) char bytes[4096];
	ssize_t got;

	for (int i = 0; i < MOST_READS && (got = read(git->inotify, bytes, sizeof(bytes))) > 0; i++)
		for (const char *at = bytes; at < bytes + got; at += sizeof(struct inotify_event))
			for (size_t j = 0; j < git->stage_count; j++)
				take_event(git->stages[j], (const void *)at);
}

/* Only a file that nobody has open for writing can be leased for reading. */
static void look_unwatched(struct git_stage *s)
{
	s->closed = fcntl(s->written, F_SETLEASE, F_RDLCK) == 0;
	s->changed = true;
}

bool git_stage_serve(const struct run *run)
{
	struct git_broker *git = git_broker(run);
	/* Judging one file may mean reading another, which brings us here again. */
	const bool outermost = git->judging++ == 0;
	bool let_go = false;

	if (git->stage_count && outermost)
		read_events(git);
	for (size_t i = 0; i < git->stage_count;) {
		struct git_stage *s = git->stages[i];
		const bool awaited = s->leased && fcntl(s->real, F_GETLEASE) != F_WRLCK;

		let_go |= awaited;
		if (outermost && s->watch < 0 && !s->closed)
			look_unwatched(s);
		if (outermost && s->closed) {
			finish(git, i);
			continue;
		}
		if (outermost && (s->changed || awaited))
			catch_up(s);
		if (awaited)
			end_lease(s);
		i++;
	}
	git->judging--;
	return let_go;
}

int git_stage_fd(const struct run *run)
{
	return git_broker(run)->stage_count ? git_broker(run)->inotify : -1;
}

void git_stage_end(const struct run *run, const char *folder)
{
	struct git_broker *git = git_broker(run);

	for (size_t i = 0; i < git->stage_count; i++)
		git->stages[i]->closed |= path_within(git->stages[i]->spot.path, folder);
	git_stage_serve(run);
}

void git_stage_end_command(const struct run *run, int64_t serial)
{
	struct git_broker *git = git_broker(run);

	for (size_t i = 0; i < git->stage_count; i++)
		git->stages[i]->closed |= git->stages[i]->command == serial;
	git_stage_serve(run);
	git->warnings = 0;
}

int git_stage_reopen(const struct run *run, int fd, int flags)
{
	int opened;

	do
		opened = open(link_to(fd).text, flags | O_NONBLOCK | O_CLOEXEC);
	while (opened < 0 && errno == EWOULDBLOCK && git_stage_serve(run));
	return opened;
}

int git_stage_read(const struct run *run, int fd, struct buf *text)
{
	AUTO_FD opened = git_stage_reopen(run, fd, O_RDONLY);

	return opened < 0 ? errno : git_read_file(opened, text);
}

/* The supervisor's loop wakes on this signal, whereas SIGIO would end it. */
static bool take_lease(int fd, int kind)
{
	return fcntl(fd, F_SETSIG, SIGCHLD) == 0 && fcntl(fd, F_SETLEASE, kind) == 0;
}

/* written is open only for reading. NULL if descriptors or memory are short. */
static struct git_stage *start(struct notification *notif, const struct git_spot *spot, int written,
			       int real)
{
	struct git_broker *git = git_broker(notif->run);
	struct git_stage *s = git->stage_count < GIT_MOST_STAGES ? malloc(sizeof(*s)) : NULL;
	struct attempt attempt;

	if (!s)
		return NULL;
	*s = (struct git_stage){
		.run = notif->run, .written = fd_dup(written), .real = fd_dup(real), .spot = *spot};
	if (git->inotify <= 0)
		git->inotify = fd_lift(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
	s->watch = inotify_add_watch(git->inotify, link_to(written).text,
				     IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE);
	if (s->real < 0 || fcntl(s->written, F_SETSIG, SIGCHLD) < 0) {
		release(s);
		return NULL;
	}
	if (notif_attempt(notif, &attempt) && attempt.program)
		snprintf(s->program, sizeof(s->program), "%s", attempt.program);
	s->command = attempt.command;
	s->leased = take_lease(real, F_WRLCK);
	return git->stages[git->stage_count++] = s;
}

int git_stage_open(struct notification *notif, const struct git_spot *spot, int real, int flags)
{
	const int access = flags & (O_WRONLY | O_RDWR | O_APPEND);
	AUTO_FD memory = memfd_create("git", MFD_CLOEXEC);
	AUTO_FD written = -1;
	AUTO_BUF text = {0};
	struct stat st;
	int given;

	/* Both are opened before the file gets the real one's mode, which may allow neither. */
	if (memory < 0 || fstat(real, &st) < 0 ||
	    (given = notif_hold(notif, open(link_to(memory).text, access | O_CLOEXEC))) < 0 ||
	    (written = open(link_to(memory).text, O_RDONLY | O_CLOEXEC)) < 0)
		return errno;
	TRY_ERRNO(git_read_file(real, &text));
	TRY_ERRNO(git_write_file(memory, &text, &st));
	if ((flags & O_TRUNC) && ftruncate(memory, 0) < 0)
		return errno;
	/* Closing this later would look like the command's close(). */
	fd_close(&memory);
	struct git_stage *s = start(notif, spot, written, real);
	if (!s)
		return ENFILE;
	s->closed = !(flags & (O_WRONLY | O_RDWR));
	git_content_keep(spot, &text, &s->kept);
	return caller_give(notif, given, flags & O_CLOEXEC);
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
	struct git_stage *s = start(notif, spot, old, real);

	if (s)
		look_unwatched(s);
	return s ? 0 : ENFILE;
}
