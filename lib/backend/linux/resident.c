#include "backend/linux/resident.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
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
	struct launch helper;
	pid_t owner;
	struct thread_state state; /* the host's, when it started the helper */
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
		launch_close(&resident->helper);
	plan_clear(&resident->plan);
	free(resident);
}

static void add_used(struct residents *residents, struct resident *resident)
{
	resident->next = residents->used;
	while (!atomic_compare_exchange_weak(&residents->used, &resident->next, resident))
		;
}

/* A helper that still waits for its request then exits. */
static void dismiss(struct residents *residents, struct resident *resident)
{
	if (resident->owner == getpid())
		shutdown(resident->helper.control, SHUT_RDWR);
	add_used(residents, resident);
}

static void reap_used(struct residents *residents, bool waits)
{
	struct resident *next = atomic_exchange(&residents->used, NULL);

	for (struct resident *resident; (resident = next);) {
		next = resident->next;
		if (waits || resident->owner != getpid() ||
		    poll(&(struct pollfd){resident->helper.pidfd, POLLIN, 0}, 1, 0) > 0)
			destroy(resident);
		else
			add_used(residents, resident);
	}
}

static void start_spare(struct residents *residents, const char *helper,
			const struct sandbox_plan *plan, const struct thread_state *state)
{
	struct resident *made = calloc(1, sizeof(*made));

	if (!made)
		return;
	made->state = *state;
	if (fields_copy(sandbox_plan_fields, plan, &made->plan) &&
	    launch_start(helper, plan, &(struct command_plan){0}, NULL, &made->helper, NULL) == 0)
		made->owner = getpid();
	if (!made->owner || made->helper.pidfd < 0)
		destroy(made);
	else if (!atomic_compare_exchange_strong(&residents->spare, &(struct resident *){NULL},
						 made))
		dismiss(residents, made);
}

/* After a reset, the helper died with the request unread. Any other end is the run's. */
static bool is_declined(int control)
{
	struct frame frame = {0};
	ssize_t got;

	while ((got = recv(control, &frame, sizeof(frame), MSG_PEEK)) < 0 && errno == EINTR)
		;
	return got < 0 ? errno == ECONNRESET : frame.type == FRAME_DECLINED;
}

/* A sandbox that is built ahead has no Landlock rule by which /dev/stdout could open a file. */
static bool needs_no_rule(int stream)
{
	struct stat st;

	return stream == LAUNCH_NULL ||
	       (fstat(stream, &st) == 0 && (S_ISFIFO(st.st_mode) || S_ISSOCK(st.st_mode)));
}

static bool can_be_served(const struct sandbox_plan *plan, const struct command_plan *command,
			  const struct launch_streams *streams)
{
	/* A sandbox that is built ahead would hold the host's ports and secrets between runs. */
	return !plan->ports.count && !plan->has_credentials && !plan->setting[KEY_DEBUG] &&
	       !command->passed.count && needs_no_rule(streams->standard[0]) &&
	       needs_no_rule(streams->standard[1]) && needs_no_rule(streams->standard[2]);
}

bool residents_launch(void *state, const char *helper, const struct sandbox_plan *plan,
		      const struct command_plan *command, const struct launch_streams *streams,
		      struct launch *launch)
{
	struct residents *residents = state;
	struct sandbox_plan ahead = *plan;
	struct thread_state now;
	int control = -1;

	if (!residents || !can_be_served(plan, command, streams) || !thread_state_read(&now))
		return false;
	struct resident *spare = atomic_exchange(&residents->spare, NULL);

	ahead.lifetime = LIFETIME_RESIDENT;
	if (spare && spare->owner == getpid() && memcmp(&spare->state, &now, sizeof(now)) == 0 &&
	    fields_equal(sandbox_plan_fields, &spare->plan, &ahead) &&
	    launch_send_request(spare->helper.control, command, streams))
		control = fd_take(&spare->helper.control);
	if (spare)
		dismiss(residents, spare);
	reap_used(residents, false);
	start_spare(residents, helper, &ahead, &now);
	if (control >= 0 && is_declined(control))
		fd_close(&control);
	if (control >= 0)
		*launch = (struct launch){.pid = LAUNCH_ADOPTED, .pidfd = -1, .control = control};
	return control >= 0;
}

void residents_free(void *state)
{
	struct residents *residents = state;

	if (residents->spare)
		dismiss(residents, residents->spare);
	reap_used(residents, true);
	free(residents);
}
