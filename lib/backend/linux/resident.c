#include "backend/linux/resident.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "protocol/wire.h"
#include "util/array.h"
#include "util/fd.h"
#include "util/kernel.h"

/* What a helper inherits from the calling thread. It has no padding, so memcmp() compares it. */
struct thread_state {
	char status[2048]; /* lines of /proc: ids, groups, umask, capabilities and filters */
	struct rlimit limits[RLIM_NLIMITS];
	/* Each a mount and an inode. A rule can name cwd through /proc/self/cwd. */
	uint64_t root[2], cwd[2];
};

struct resident {
	struct launch zygote;
	pid_t owner;
	struct thread_state state; /* the host's, when it started the zygote */
	struct sandbox_plan plan;
	struct resident *next;
};

static bool is_inherited(const char *line)
{
	static const char *const labels[] = {
		"Umask:", "Uid:", "Gid:", "Groups:", "Cap", "NoNewPrivs:", "Seccomp"};

	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		if (*line == *labels[i] && strncmp(line, labels[i], strlen(labels[i])) == 0)
			return true;
	return false;
}

/* No system call reads the umask without changing it for the host's other threads. */
static bool take_status(struct thread_state *state)
{
	AUTO_BUF text = {0};
	bool ok = buf_add_file(&text, "/proc/thread-self/status", 1 << 16);
	size_t kept = 0, length;

	for (const char *line = buf_text(&text); ok && *line; line += length) {
		length = strcspn(line, "\n");
		length += line[length] != '\0';
		if (!is_inherited(line))
			continue;
		ok = kept + length < sizeof(state->status);
		if (ok)
			memcpy(state->status + kept, line, length);
		kept += length;
	}
	return ok && strstr(state->status, "Umask:");
}

static bool thread_state_read(struct thread_state *state)
{
	struct whereabouts root, cwd;

	if (!kernel_locate(AT_FDCWD, "/", AT_EMPTY_PATH, &root) ||
	    !kernel_locate(AT_FDCWD, "", AT_EMPTY_PATH, &cwd))
		return false;
	*state = (struct thread_state){.root = {root.mount, root.inode},
				       .cwd = {cwd.mount, cwd.inode}};
	for (int i = 0; i < RLIM_NLIMITS; i++)
		if (getrlimit(i, &state->limits[i]) < 0)
			return false;
	return take_status(state);
}

static void destroy(struct resident *resident)
{
	/* A fork of the host may have closed the descriptors, and reused their numbers. */
	if (resident->owner == getpid())
		launch_close(&resident->zygote);
	plan_clear(&resident->plan);
	free(resident);
}

static void add_retired(struct residents *residents, struct resident *resident)
{
	resident->next = residents->retired;
	while (!atomic_compare_exchange_weak(&residents->retired, &resident->next, resident))
		;
}

/* The zygote ends once the runs that it has begun are over. */
static void dismiss(struct residents *residents, struct resident *resident)
{
	if (resident->owner == getpid())
		shutdown(resident->zygote.control, SHUT_RDWR);
	add_retired(residents, resident);
}

static void retire(struct residents *residents, struct resident *resident)
{
	if (atomic_compare_exchange_strong(&residents->current, &(struct resident *){resident},
					   NULL))
		dismiss(residents, resident);
}

static bool has_ended(const struct resident *resident)
{
	return resident->owner != getpid() ||
	       poll(&(struct pollfd){resident->zygote.pidfd, POLLIN, 0}, 1, 0) > 0;
}

/* The list is taken first: a caller who comes after that can no longer reach anything on it. */
static void collect(struct residents *residents)
{
	struct resident *next = atomic_exchange(&residents->retired, NULL);
	const bool alone = residents->callers == 1;

	for (struct resident *resident; (resident = next);) {
		next = resident->next;
		if (alone && has_ended(resident))
			destroy(resident);
		else
			add_retired(residents, resident);
	}
}

static struct resident *start(const char *helper, const struct sandbox_plan *shared,
			      const struct thread_state *state)
{
	struct resident *made = calloc(1, sizeof(*made));

	if (!made)
		return NULL;
	made->state = *state;
	if (fields_copy(sandbox_plan_fields, shared, &made->plan) &&
	    launch_start(helper, shared, &(struct command_plan){0}, NULL, &made->zygote, NULL) ==
		    0) {
		made->owner = getpid();
		if (made->zygote.pidfd >= 0)
			return made;
	}
	destroy(made);
	return NULL;
}

static struct resident *find(struct residents *residents, const char *helper,
			     const struct sandbox_plan *shared)
{
	struct resident *known = residents->current, *made;
	struct thread_state now;

	if (!thread_state_read(&now))
		return NULL;
	if (known && known->owner == getpid() && memcmp(&known->state, &now, sizeof(now)) == 0)
		return known;
	if (known)
		retire(residents, known);
	made = start(helper, shared, &now);
	if (!made ||
	    atomic_compare_exchange_strong(&residents->current, &(struct resident *){NULL}, made))
		return made;
	/* Another thread was quicker, and its state may differ from ours. */
	dismiss(residents, made);
	return NULL;
}

static bool send_request(int control, const struct command_plan *command,
			 const struct launch_streams *streams)
{
	AUTO_BUF words = {0};

	return wire_encode_fields(command_plan_fields, command, &words) &&
	       wire_send_fds(control, FRAME_REQUEST,
			     launch_has_input(streams) ? WIRE_INPUT_FOLLOWS : 0, streams->standard,
			     &words) &&
	       launch_send_input(control, streams);
}

/* After a reset, the supervisor died with the request unread. Any other end is the run's. */
static bool is_declined(int control)
{
	struct frame frame = {0};
	ssize_t got;

	while ((got = recv(control, &frame, sizeof(frame), MSG_PEEK)) < 0 && errno == EINTR)
		;
	return got < 0 ? errno == ECONNRESET : frame.type == FRAME_DECLINED;
}

/* Gives the socket of a supervisor that has the run, or -1. */
static int hand_over(struct residents *residents, struct resident *resident,
		     const struct command_plan *command, const struct launch_streams *streams)
{
	const int zygote = resident->zygote.control;
	/* FRAME_FORK wakes the zygote, so it is sent last if a supervisor is waiting. */
	const bool is_waiting = poll(&(struct pollfd){zygote, POLLIN, 0}, 1, 0) > 0;
	int fds[WIRE_MOST_FDS] = {-1, -1, -1};
	struct frame frame;
	bool alive = (is_waiting || wire_send(zygote, FRAME_FORK, 0, NULL, 0)) &&
		     wire_receive_fds(zygote, &frame, fds, NULL) && frame.type == FRAME_FORKED;

	if (!alive || (fds[0] >= 0 && !send_request(fds[0], command, streams)))
		fd_close(&fds[0]);
	if (!alive || (is_waiting && !wire_send(zygote, FRAME_FORK, 0, NULL, 0)))
		retire(residents, resident);
	return fds[0];
}

bool residents_launch(void *state, const char *helper, const struct sandbox_plan *plan,
		      const struct command_plan *command, const struct launch_streams *streams,
		      struct launch *launch)
{
	struct residents *residents = state;
	struct sandbox_plan shared = *plan;
	int control = -1;

	/* Only a child of the host is on its terminal, and can inherit its descriptors. */
	if (!residents || command->pty || command->inherit || command->passed.count ||
	    plan->setting[KEY_DEBUG])
		return false;
	/* A sandbox that is built ahead would hold the host's ports between runs. */
	if (plan->ports.count)
		return false;
	for (int i = 0; i < 3; i++)
		if (streams->standard[i] >= 0 && isatty(streams->standard[i]))
			return false;
	shared.resident = true;
	residents->callers++;
	struct resident *resident = find(residents, helper, &shared);

	if (resident && fields_equal(sandbox_plan_fields, &resident->plan, &shared))
		control = hand_over(residents, resident, command, streams);
	if (residents->retired)
		collect(residents);
	residents->callers--;
	if (control >= 0 && is_declined(control))
		fd_close(&control);
	if (control >= 0)
		*launch = (struct launch){.pid = LAUNCH_ADOPTED, .pidfd = -1, .control = control};
	return control >= 0;
}

void residents_free(void *state)
{
	struct residents *residents = state;

	if (residents->current)
		retire(residents, residents->current);
	for (struct resident *resident; (resident = residents->retired);) {
		residents->retired = resident->next;
		destroy(resident);
	}
	free(residents);
}
