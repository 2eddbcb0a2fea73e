/*
 * Relays between the host's terminal and the one that a live sandbox's command got in its place.
 *
 * The rest of the host's job may be using the terminal too, as a pager does. So it keeps its modes,
 * edits lines and sends signals as usual, and a line is taken only when the command seems to want
 * one. Only while the command has changed its own terminal's modes, or once it does job control, is
 * the host's made raw and every key passed on.
 */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "helper/helper.h"
#include "protocol/wire.h"
#include "protocol/within.h"
#include "supervisor/signals.h"
#include "supervisor/terminal.h"
#include "util/clock.h"
#include "util/fd.h"

enum {
	CHUNK = 4096,
	MOST_LAST_READS = 64, /* more than a terminal holds, so that no other writer can hold us */
	/* Nothing announces a change of modes or a reader, so the relay looks this often. */
	LOOK_MS = 50,
	LOOK_SOON_MS = 2,
	UNCLAIMED_MS = 250, /* a line that has lain so long has no other reader */
	PAUSE_MS = 1000
};

struct relay_state {
	int streams;	      /* the set of those that are the terminal */
	struct termios first; /* the command's modes at its start */
	pid_t group;	      /* the command's process group, once it has the terminal */
	bool does_job_control;
	bool is_raw, is_gone; /* the host's terminal */
	struct termios saved, wanted;
	int64_t paused_until;
	int64_t unclaimed_at; /* CLOCK_NEVER while no input waits */
	int64_t eager_until;
	struct buf input; /* that the command's terminal has had no room for */
	struct buf echo;  /* which the host's terminal has shown already */
};

static bool is_foreground(void)
{
	return within_is_foreground(RELAY_KEYS_FD);
}

static bool are_same(const struct termios *a, const struct termios *b)
{
	return a->c_iflag == b->c_iflag && a->c_oflag == b->c_oflag && a->c_lflag == b->c_lflag &&
	       memcmp(a->c_cc, b->c_cc, sizeof(a->c_cc)) == 0;
}

/* In the background the modes are the shell's again. */
static void restore_modes(struct relay_state *r)
{
	if (r->is_raw && is_foreground())
		tcsetattr(RELAY_KEYS_FD, TCSANOW, &r->saved);
	r->is_raw = false;
}

/* The keys that send signals go on reaching the whole job, unless the command has taken them. */
static void make_raw(struct relay_state *r, struct termios modes)
{
	if (!r->is_raw && tcgetattr(RELAY_KEYS_FD, &r->saved) < 0)
		return;
	modes.c_cflag = r->saved.c_cflag;
	modes.c_iflag &= ~(tcflag_t)(ICRNL | INLCR | IGNCR);
	modes.c_lflag &=
		~(tcflag_t)(ICANON | ECHO | ECHONL | IEXTEN | (r->does_job_control ? ISIG : 0));
	modes.c_oflag = r->saved.c_oflag & (modes.c_oflag | ~(tcflag_t)(OPOST | ONLCR));
	modes.c_cc[VMIN] = 1;
	modes.c_cc[VTIME] = 0;
	if (!r->is_raw || !are_same(&modes, &r->wanted))
		r->is_raw |= tcsetattr(RELAY_KEYS_FD, TCSANOW, &modes) == 0;
	r->wanted = modes;
}

/* On Linux, only one process at a time is let into read(), even for no bytes. */
static bool has_blocked_reader(void)
{
	return read(RELAY_SLAVE_FD, &(char){0}, 0) < 0 && errno == EAGAIN;
}

static void follow_modes(struct relay_state *r)
{
	const pid_t group = tcgetpgrp(WIRE_PTY_FD), session = tcgetsid(WIRE_PTY_FD);
	struct termios modes;

	if (group > 0 && session > 0 && group != session) {
		r->does_job_control |= r->group && group != r->group;
		r->group = group;
	}
	const bool needs_raw = tcgetattr(RELAY_SLAVE_FD, &modes) == 0 &&
			       (r->does_job_control || !are_same(&modes, &r->first));
	const bool is_paused = r->is_gone || clock_now() < r->paused_until;

	if (needs_raw && !is_paused && is_foreground()) {
		make_raw(r, modes);
		return;
	}
	restore_modes(r);
	/* This has the terminal send SIGTTIN to the job, as the command's own read would. */
	if (!is_paused && !is_foreground() && (needs_raw || has_blocked_reader())) {
		(void)!read(RELAY_KEYS_FD, &(char){0}, 0);
		r->paused_until = clock_after(PAUSE_MS);
	}
}

/* A command that waits in poll() cannot be told from one that will never read. */
static bool may_be_polling(const struct relay_state *r)
{
	struct termios modes;
	int unread = 0;

	return r->streams & BIT(STDIN_FILENO) && clock_now() >= r->unclaimed_at &&
	       ioctl(RELAY_SLAVE_FD, FIONREAD, &unread) == 0 && !unread &&
	       tcgetattr(RELAY_KEYS_FD, &modes) == 0 &&
	       (modes.c_lflag & ICANON || r->streams & BIT(STDOUT_FILENO));
}

static void expect_echo(struct relay_state *r, const char *bytes, size_t length)
{
	for (size_t i = 0; r->first.c_lflag & ECHO && i < length; i++) {
		if (bytes[i] == '\n' && r->first.c_oflag & OPOST && r->first.c_oflag & ONLCR)
			buf_add(&r->echo, "\r", 1);
		buf_add(&r->echo, bytes + i, 1);
	}
}

static void take_input(struct relay_state *r)
{
	char bytes[CHUNK];
	const ssize_t got = read(RELAY_KEYS_FD, bytes, sizeof(bytes));

	r->is_gone |= got < 0 && errno == EBADF;
	if (got < 0)
		return;
	buf_add(&r->input, bytes, (size_t)got);
	r->eager_until = clock_after(UNCLAIMED_MS);
	if (r->is_raw)
		return;
	expect_echo(r, bytes, (size_t)got);
	/* Only Ctrl-D ends a read elsewhere than at the end of a line. */
	if (r->first.c_lflag & ICANON && (!got || bytes[got - 1] != '\n'))
		buf_add(&r->input, &r->first.c_cc[VEOF], 1);
}

static void drop_start(struct buf *buf, size_t length)
{
	buf->length -= length;
	memmove(buf->data, buf->data + length, buf->length);
}

static void serve_input(struct relay_state *r)
{
	struct pollfd keys = {RELAY_KEYS_FD, POLLIN, 0};
	const bool waits = !r->is_gone && poll(&keys, 1, 0) > 0;

	r->is_gone |= (keys.revents & ~POLLIN) != 0;
	if (!waits || r->is_gone || !is_foreground()) {
		r->unclaimed_at = CLOCK_NEVER;
	} else if (!r->input.length) {
		if (r->unclaimed_at == CLOCK_NEVER)
			r->eager_until = r->unclaimed_at = clock_after(UNCLAIMED_MS);
		if (r->is_raw || has_blocked_reader() || may_be_polling(r))
			take_input(r);
	}
	/* After a hangup, each read is to find the end of the input. */
	if (r->is_gone && !r->input.length && has_blocked_reader())
		buf_add(&r->input, &r->first.c_cc[VEOF], 1);
	const ssize_t sent =
		r->input.length ? write(WIRE_PTY_FD, r->input.data, r->input.length) : 0;

	if (sent > 0)
		drop_start(&r->input, (size_t)sent);
}

/* Gives the new length. A long line's echo comes in parts, each at the start of a read. */
static size_t drop_echo(struct buf *echo, char *bytes, size_t length)
{
	const size_t part = echo->length < length ? echo->length : length;
	char *found = part ? memmem(bytes, length, echo->data, part) : NULL;

	if (!found) {
		echo->length = 0;
		return length;
	}
	memmove(found, found + part, length - part - (size_t)(found - bytes));
	drop_start(echo, part);
	return length - part;
}

/* Gives the new length. The host's terminal may put its own CR before each newline. */
static size_t drop_returns(char *bytes, size_t length)
{
	struct termios modes;
	size_t kept = 0;

	if (tcgetattr(RELAY_SCREEN_FD, &modes) < 0 || !(modes.c_oflag & OPOST) ||
	    !(modes.c_oflag & ONLCR))
		return length;
	for (size_t i = 0; i < length; i++)
		if (bytes[i] != '\r' || i + 1 == length || bytes[i + 1] != '\n')
			bytes[kept++] = bytes[i];
	return kept;
}

/* False if there was none. The modes go first, so that no password is echoed after its prompt. */
static bool serve_output(struct relay_state *r)
{
	char bytes[CHUNK];
	ssize_t got = fd_read(WIRE_PTY_FD, bytes, sizeof(bytes) - 1);

	if (got > 0 && bytes[got - 1] == '\r' && fd_read(WIRE_PTY_FD, bytes + got, 1) == 1)
		got++;
	follow_modes(r);
	if (got <= 0)
		return false;
	const size_t length = drop_returns(bytes, drop_echo(&r->echo, bytes, (size_t)got));

	for (size_t done = 0; done < length;) {
		const ssize_t written = write(RELAY_SCREEN_FD, bytes + done, length - done);

		if (written < 0 && errno == EAGAIN)
			poll(&(struct pollfd){RELAY_SCREEN_FD, POLLOUT, 0}, 1, -1);
		else if (written < 0 && errno != EINTR)
			break;
		done += written > 0 ? (size_t)written : 0;
	}
	return true;
}

static void flush(struct relay_state *r)
{
	for (int reads = 0; reads < MOST_LAST_READS && serve_output(r); reads++)
		;
	restore_modes(r);
}

/* The host passes on whatever else is sent to it. */
static void serve_signal(struct relay_state *r, struct caught caught)
{
	struct winsize size;

	if ((caught.number == SIGWINCH || caught.number == SIGCONT) &&
	    ioctl(RELAY_KEYS_FD, TIOCGWINSZ, &size) == 0)
		ioctl(WIRE_PTY_FD, TIOCSWINSZ, &size);
	if (caught.number == SIGCONT) {
		r->paused_until = 0;
		r->wanted = (struct termios){0};
		kill(-r->group, SIGCONT);
	} else if (caught.number == SIGHUP) {
		if (getsid(0) == getpid())
			kill(-r->group, SIGHUP);
	} else if (caught.from_terminal && caught.number != SIGWINCH) {
		ioctl(WIRE_PTY_FD, TIOCSIG, caught.number == SIGTTIN ? SIGTSTP : caught.number);
	}
}

static int catch_signals(void)
{
	static const int numbers[] = {SIGHUP,  SIGINT,	SIGQUIT,  SIGTSTP,
				      SIGTTIN, SIGCONT, SIGWINCH, 0};
	const int signals = signals_catch(false);

	for (const int *number = numbers; *number; number++)
		signals_catch_also(*number);
	return signals;
}

static bool begin(struct relay_state *r)
{
	struct frame frame;
	AUTO_BUF modes = {0};

	if (!platform_close_from(WIRE_PTY_FD + 1) ||
	    !wire_receive(WIRE_CONTROL_FD, &frame, &modes) || modes.length != sizeof(r->first))
		return false;
	/* A terminal that the host has made sends signals only once it is some session's. */
	if (tcgetsid(RELAY_KEYS_FD) < 0 && setsid() > 0)
		terminal_take(RELAY_KEYS_FD);
	r->streams = frame.value;
	memcpy(&r->first, modes.data, sizeof(r->first));
	return fd_set_nonblocking(WIRE_PTY_FD);
}

/* False once the host has ended the relay, or has died. */
static bool serve_host(struct relay_state *r)
{
	char byte;
	const bool pauses = fd_read(WIRE_CONTROL_FD, &byte, 1) == 1;

	flush(r);
	r->paused_until = clock_after(PAUSE_MS);
	return pauses && fd_send_all(WIRE_CONTROL_FD, &byte, 1);
}

void terminal_relay_main(void)
{
	struct relay_state r = {.unclaimed_at = CLOCK_NEVER, .eager_until = clock_after(LOOK_MS)};
	const int signals = begin(&r) ? catch_signals() : -1;

	while (signals >= 0) {
		const bool watches_keys = !r.is_gone && !r.input.length && is_foreground() &&
					  (r.is_raw || r.unclaimed_at == CLOCK_NEVER);
		/* A signal waits until there is a command to get it. */
		struct pollfd polled[] = {
			{WIRE_CONTROL_FD, POLLIN, 0},
			{WIRE_PTY_FD, r.input.length ? POLLIN | POLLOUT : POLLIN, 0},
			{r.group ? signals : -1, POLLIN, 0},
			{watches_keys ? RELAY_KEYS_FD : -1, POLLIN, 0}};

		poll(polled, 4, clock_now() < r.eager_until ? LOOK_SOON_MS : LOOK_MS);
		if (polled[0].revents && !serve_host(&r))
			break;
		serve_output(&r);
		for (struct caught caught; r.group && signals_next(signals, &caught);)
			serve_signal(&r, caught);
		serve_input(&r);
	}
	_exit(signals < 0);
}
