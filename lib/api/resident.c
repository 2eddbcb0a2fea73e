#include "api/resident.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "api/thread_state.h"
#include "protocol/wire.h"
#include "util/fd.h"

struct resident {
	struct launch zygote;
	pid_t owner;
	struct thread_state state; /* the host's, when it started the zygote */
	struct sandbox_plan plan;
	struct resident *next;
};

static void destroy(struct resident *resident)
{
	/*
	 * A fork of the host may have closed the descriptors, and have other uses for the
	 * numbers.
	 */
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

/* Its zygote ends once the runs that it has begun are over. */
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
	if (known && known->owner == getpid() && thread_state_equal(&known->state, &now))
		return known;
	if (known)
		retire(residents, known);
	made = start(helper, shared, &now);
	if (!made ||
	    atomic_compare_exchange_strong(&residents->current, &(struct resident *){NULL}, made))
		return made;
	/* Another thread was quicker, and may have another standing. */
	dismiss(residents, made);
	return NULL;
}

static bool send_request(int control, const struct command_plan *command,
			 const struct launch_streams *streams)
{
	struct buf words = {0};
	bool ok = wire_encode_fields(command_plan_fields, command, &words) &&
		  wire_send_fds(control, FRAME_REQUEST,
				launch_has_input(streams) ? WIRE_INPUT_FOLLOWS : 0,
				streams->standard, &words) &&
		  launch_send_input(control, streams);

	buf_clear(&words);
	return ok;
}

/* A reset means that it died with a part of the request unread. Any other end is the run's. */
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
	/* The wish wakes the zygote, so it comes last where it can. */
	const bool is_offered = poll(&(struct pollfd){zygote, POLLIN, 0}, 1, 0) > 0;
	int offer[WIRE_MOST_FDS] = {-1, -1, -1};
	struct frame frame;
	bool alive = (is_offered || wire_send(zygote, FRAME_FORK, 0, NULL, 0)) &&
		     wire_receive_fds(zygote, &frame, offer, NULL) && frame.type == FRAME_FORKED;

	if (!alive || (offer[0] >= 0 && !send_request(offer[0], command, streams)))
		fd_close(&offer[0]);
	if (!alive || (is_offered && !wire_send(zygote, FRAME_FORK, 0, NULL, 0)))
		retire(residents, resident);
	return offer[0];
}

bool residents_launch(struct residents *residents, const char *helper,
		      const struct sandbox_plan *plan, const struct command_plan *command,
		      const struct launch_streams *streams, struct launch *launch)
{
	struct sandbox_plan shared = *plan;
	struct resident *resident;
	int control = -1;

	shared.resident = true;
	residents->callers++;
	resident = find(residents, helper, &shared);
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

void residents_clear(struct residents *residents)
{
	if (residents->current)
		retire(residents, residents->current);
	for (struct resident *resident; (resident = residents->retired);) {
		residents->retired = resident->next;
		destroy(resident);
	}
}
