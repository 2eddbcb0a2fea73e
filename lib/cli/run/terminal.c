/*
 * Relays between the user's terminal and the one that the command gets in its place.
 *
 * The rest of the job may be using the terminal too, as a pager does. So it keeps its modes, and is
 * made raw only once the command changes those of its own. A pipe is relayed as well, since whoever
 * reads it may print what comes.
 */
#include "cli/run/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "cli/run/run.h"

enum {
	CHUNK = 4096,
	MOST_LEFT = 1 << 20, /* more than a pipe holds, so that no other writer can hold us */
	LOOK_MS = 50,	     /* nothing announces a change of modes */
	REPLY_MS = 100,	     /* what follows a terminal's string so soon may be more of it */
	STALE_MS = 1000,     /* a sequence that stays open so long was a key */
	ENQUIRY = 5
};

struct output {
	int from, to;
	int theirs; /* the command's end */
	struct sequences sequences;
};

static int user = -1;
/* The command's terminal, and then standard output and error if they are pipes. */
static struct output outputs[3] = {{-1, -1, -1, {0}}, {-1, -1, -1, {0}}, {-1, -1, -1, {0}}};
static struct output *const own = outputs;
static struct termios first, saved;
static int probe = -1; /* the command's terminal, opened so as not to block */
static bool is_input, is_held, is_changed, wants_raw;
static struct {
	char bytes[CHUNK + 1];
	size_t length;
} input, echo; /* for the command, and what the user's terminal has shown of it already */
static struct sequences keys;
static int64_t last_key_at, deaf_until;

static bool is_users(int fd)
{
	return user >= 0 && tcgetsid(fd) >= 0 && tcgetsid(fd) == getsid(0);
}

static bool is_foreground(void)
{
	return tcgetpgrp(user) == getpgrp();
}

/* Moves the descriptor above the standard streams, which may be closed. */
static int lift(int fd)
{
	const int copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (copy >= 0)
		close(fd);
	return copy;
}

void terminal_open(void)
{
	user = lift(open("/dev/tty", O_RDWR | O_NOCTTY | O_NONBLOCK));
	if (user < 0)
		cli_fail(SBX_EINVAL, "--ask needs a terminal to ask on; --approver needs none");
}

void terminal_keep_from(int fd)
{
	if (is_users(fd))
		cli_fail(SBX_EINVAL,
			 "--ask: descriptor %d is the terminal, on which the command "
			 "could then forge a question",
			 fd);
}

static void follow_size(void)
{
	struct winsize size;

	if (ioctl(user, TIOCGWINSZ, &size) == 0)
		ioctl(own->from, TIOCSWINSZ, &size);
}

static void make_terminal(void)
{
	own->to = user;
	if ((own->from = lift(posix_openpt(O_RDWR | O_NOCTTY))) < 0 || grantpt(own->from) < 0 ||
	    unlockpt(own->from) < 0 ||
	    (probe = lift(open(ptsname(own->from), O_RDWR | O_NOCTTY | O_NONBLOCK))) < 0 ||
	    (own->theirs = lift(open(ptsname(own->from), O_RDWR | O_NOCTTY))) < 0)
		cli_fail(SBX_ESYSTEM, "--ask: cannot make a terminal for the command: %s",
			 strerror(errno));
	fcntl(own->from, F_SETFL, O_NONBLOCK);
	/* In the background the modes are those of the shell's line editor. */
	if (is_foreground() && tcgetattr(user, &first) == 0)
		tcsetattr(own->theirs, TCSANOW, &first);
	tcgetattr(own->theirs, &first);
	follow_size();
}

static void ignore(int number)
{
	(void)number;
}

/* Gives the descriptor that the command gets as that stream. */
static int stand_in(int fd)
{
	struct stat st, out;
	int pair[2];

	if (is_users(fd)) {
		if (own->from < 0)
			make_terminal();
		return own->theirs;
	}
	if (!fd || fstat(fd, &st) < 0 || !(S_ISFIFO(st.st_mode) || S_ISSOCK(st.st_mode)))
		return fd;
	/* Two streams into one pipe keep their order. */
	if (outputs[STDOUT_FILENO].from >= 0 && fstat(STDOUT_FILENO, &out) == 0 &&
	    out.st_dev == st.st_dev && out.st_ino == st.st_ino)
		return outputs[STDOUT_FILENO].theirs;
	relay_make_pipe(pair);
	fcntl(pair[0], F_SETFL, O_NONBLOCK);
	outputs[fd] = (struct output){.from = pair[0], .to = fd, .theirs = pair[1]};
	/* The command is to get SIGPIPE, and not sbx. A handler is not inherited. */
	sigaction(SIGPIPE, &(struct sigaction){.sa_handler = ignore}, NULL);
	return pair[1];
}

void terminal_give(sbx_spec *spec)
{
	for (int fd = 0; user >= 0 && fd <= (cli.json ? STDIN_FILENO : STDERR_FILENO); fd++)
		if (fcntl(fd, F_GETFD) == 0) {
			const int theirs = stand_in(fd);

			/* A stream that is inherited would bring the terminal with it. */
			CALL(sbx_spec_set_stream_fd, spec, (sbx_stream)fd, theirs);
		} else {
			CALL(sbx_spec_set_stream, spec, (sbx_stream)fd, SBX_STREAM_NULL);
		}
	is_input = is_users(STDIN_FILENO);
}

static bool write_all(int fd, const char *bytes, size_t length)
{
	for (size_t done = 0; done < length;) {
		const ssize_t written = write(fd, bytes + done, length - done);

		if (written >= 0)
			done += (size_t)written;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
		else if (errno != EINTR)
			return false;
	}
	return true;
}

void terminal_write(const char *text)
{
	write_all(user, text, strlen(text));
}

static void restore_modes(void)
{
	if (is_changed && is_foreground())
		tcsetattr(user, TCSANOW, &saved);
	is_changed = false;
}

/* Every key comes as it is typed. With plain_output, a newline no longer returns the cursor. */
static void make_raw(bool plain_output)
{
	if (!is_changed && tcgetattr(user, &saved) < 0)
		return;
	struct termios modes = saved;

	modes.c_iflag &= ~(tcflag_t)(ICRNL | INLCR | IGNCR | IXON);
	modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ECHONL | IEXTEN | ISIG);
	modes.c_oflag =
		plain_output ? modes.c_oflag & ~(tcflag_t)OPOST : modes.c_oflag | OPOST | ONLCR;
	modes.c_cc[VMIN] = 1;
	modes.c_cc[VTIME] = 0;
	is_changed |= tcsetattr(user, TCSANOW, &modes) == 0;
}

/* A shell restores the modes for each job, but still needs its keys, unless a pager may want them.
 */
static void follow_modes(void)
{
	const bool is_alone = outputs[STDOUT_FILENO].from < 0 && outputs[STDERR_FILENO].from < 0;
	struct termios modes;

	if (own->from < 0 || is_held || tcgetattr(own->theirs, &modes) < 0)
		return;
	wants_raw = (wants_raw && is_alone) || modes.c_lflag != first.c_lflag ||
		    modes.c_iflag != first.c_iflag;
	if (!wants_raw || !is_foreground())
		restore_modes();
	else if (!is_changed)
		make_raw(is_alone);
}

/* Gives the new length. The answer to an enquiry would look like typed text. */
static size_t adapt(char *bytes, size_t length)
{
	struct termios modes;
	const bool adds_returns =
		tcgetattr(user, &modes) == 0 && modes.c_oflag & OPOST && modes.c_oflag & ONLCR;
	size_t kept = 0;

	for (size_t i = 0; i < length; i++)
		if (bytes[i] != ENQUIRY &&
		    !(adds_returns && bytes[i] == '\r' && i + 1 < length && bytes[i + 1] == '\n'))
			bytes[kept++] = bytes[i];
	const size_t shown = echo.length;
	char *found = shown ? memmem(bytes, kept, echo.bytes, shown) : NULL;

	echo.length = 0;
	if (found)
		memmove(found, found + shown, kept - shown - (size_t)(found - bytes));
	return found ? kept - shown : kept;
}

/* Gives the number of bytes taken. The modes go first, so that no password is echoed. */
static size_t pass_output(struct output *output)
{
	char bytes[CHUNK];
	const ssize_t got = read(output->from, bytes, output == own ? CHUNK : PIPE_BUF);

	follow_modes();
	if (got <= 0)
		return 0;
	for (ssize_t i = 0; i < got; i++)
		sequences_feed(&output->sequences, (unsigned char)bytes[i]);
	if (!write_all(output->to, bytes,
		       output == own ? adapt(bytes, (size_t)got) : (size_t)got) &&
	    output != own) {
		close(output->from);
		output->from = -1;
	}
	return (size_t)got;
}

static bool has_room(const struct output *output)
{
	return poll(&(struct pollfd){output->to, POLLOUT, 0}, 1, 0) > 0;
}

static void pass_rest(bool may_block)
{
	for (struct output *output = outputs; output < outputs + 3; output++)
		for (size_t sum = 0, got = 1; got && sum < MOST_LEFT; sum += got)
			got = output->from >= 0 && (may_block || has_room(output))
				      ? pass_output(output)
				      : 0;
}

/* Gives true if the byte may have come from the terminal itself. */
static bool note_key(unsigned char byte)
{
	const int64_t now = waiting_now();

	if (now - last_key_at > STALE_MS)
		keys.state = SEQUENCE_NONE;
	last_key_at = now;
	const bool is_sequence = sequences_feed(&keys, byte);

	if (keys.state == SEQUENCE_STRING || byte >= 0x80 || now < deaf_until)
		deaf_until = now + REPLY_MS;
	return is_sequence || now < deaf_until;
}

/* On Linux, only one process at a time is let into read(), even for no bytes. */
static bool has_blocked_reader(void)
{
	return read(probe, &(char){0}, 0) < 0 && errno == EAGAIN;
}

/* A terminal that someone else has made raw is that program's to read. */
static void take_input(struct waiting *waiting)
{
	struct termios modes;

	if (!is_foreground() || tcgetattr(user, &modes) < 0 ||
	    (!is_changed && !(modes.c_lflag & ICANON) && outputs[STDOUT_FILENO].from >= 0))
		return;
	const ssize_t got = read(user, input.bytes, CHUNK);

	if (got < 0) {
		waiting_add(waiting, errno == EAGAIN ? user : -1, POLLIN);
		return;
	}
	input.length = (size_t)got;
	for (size_t i = 0; i < input.length; i++)
		note_key((unsigned char)input.bytes[i]);
	if (modes.c_lflag & ECHO)
		echo = input;
	/* Only Ctrl-D ends a read elsewhere than at the end of a line. */
	if (modes.c_lflag & ICANON && (!got || input.bytes[got - 1] != '\n'))
		input.bytes[input.length++] = (char)first.c_cc[VEOF];
}

void terminal_relay(struct waiting *waiting)
{
	if (user < 0 || is_held)
		return;
	for (struct output *output = outputs; output < outputs + 3; output++) {
		const bool is_ready = output->from >= 0 && has_room(output);

		if (is_ready)
			pass_output(output);
		if (output->from >= 0)
			waiting_add(waiting, is_ready ? output->from : output->to,
				    is_ready ? POLLIN : POLLOUT);
	}
	if (own->from < 0)
		return;
	follow_size();
	waiting_limit(waiting, LOOK_MS);
	if (!input.length && (is_input || wants_raw || has_blocked_reader()))
		take_input(waiting);
	if (!input.length)
		return;
	const ssize_t sent = write(own->from, input.bytes, input.length);

	if (sent > 0) {
		input.length -= (size_t)sent;
		memmove(input.bytes, input.bytes + sent, input.length);
		waiting_limit(waiting, 0);
	}
}

bool terminal_signal(int number)
{
	const pid_t group = own->from < 0 ? -1 : tcgetpgrp(own->from);

	return group > 1 && kill(-group, number) == 0;
}

void terminal_flush(void)
{
	if (user < 0)
		return;
	pass_rest(true);
	restore_modes();
	wants_raw = false;
}

bool terminal_hold(void)
{
	if (!is_foreground() && tcgetpgrp(user) >= 0)
		return false;
	if (!is_held)
		pass_rest(false);
	if (!is_held || !is_changed)
		make_raw(false);
	is_held = true;
	return true;
}

void terminal_release(void)
{
	restore_modes();
	is_held = false;
}

bool terminal_take_recoloured(void)
{
	bool found = false;

	for (struct output *output = outputs; output < outputs + 3; output++) {
		found |= output->sequences.has_had_string;
		output->sequences = (struct sequences){0};
	}
	return found;
}

int terminal_key(struct waiting *waiting)
{
	unsigned char byte;
	const ssize_t got = read(user, &byte, 1);

	if (got == 1)
		return note_key(byte) && byte != saved.c_cc[VINTR] ? TERMINAL_NOISE
		       : byte == saved.c_cc[VINTR]		   ? '\003'
								   : byte;
	if (!got || (errno != EAGAIN && errno != EINTR))
		return TERMINAL_GONE;
	waiting_add(waiting, user, POLLIN);
	return TERMINAL_NO_KEY;
}

/* Lasts while the sandbox's background processes hold the streams, so that they can write. */
static _Noreturn void outlive(void)
{
	setsid();
	for (int fd = 0; fd < FD_SETSIZE; fd++)
		if (fd != own->from && fd != outputs[1].from && fd != outputs[1].to &&
		    fd != outputs[2].from && fd != outputs[2].to)
			close(fd);
	for (;;) {
		struct pollfd polled[3];
		char bytes[CHUNK];

		for (int i = 0; i < 3; i++)
			polled[i] = (struct pollfd){outputs[i].from, POLLIN, 0};
		if (own->from < 0 && outputs[1].from < 0 && outputs[2].from < 0)
			_Exit(0);
		poll(polled, 3, -1);
		for (int i = 0; i < 3; i++) {
			if (!polled[i].revents)
				continue;
			const ssize_t got = read(polled[i].fd, bytes, sizeof(bytes));

			if (got > 0 ? i && !write_all(i, bytes, (size_t)got)
				    : !got || errno != EAGAIN) {
				close(polled[i].fd);
				outputs[i].from = -1;
			}
		}
	}
}

void terminal_close(void)
{
	if (user < 0)
		return;
	for (int i = 0; i < 3; i++)
		if (outputs[i].theirs >= 0)
			close(outputs[i].theirs);
	if (probe >= 0)
		close(probe);
	/* If sbx leads its session, its end could hang up on the child before that has left. */
	signal(SIGHUP, SIG_IGN);
	if (cli.sandbox && fork() == 0)
		outlive();
}
