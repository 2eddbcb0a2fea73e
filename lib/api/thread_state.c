#include "api/thread_state.h"

#include <fcntl.h>
#include <string.h>

#include "util/array.h"
#include "util/buf.h"
#include "util/kernel.h"

#ifdef __linux__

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
	struct buf text = {0};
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
	buf_clear(&text);
	return ok && strstr(state->status, "Umask:");
}

static bool identify(const char *path, uint64_t place[2])
{
	struct whereabouts found;

	if (!kernel_locate(AT_FDCWD, path, AT_EMPTY_PATH, &found))
		return false;
	place[0] = found.mount;
	place[1] = found.inode;
	return true;
}

bool thread_state_read(struct thread_state *state)
{
	*state = (struct thread_state){0};
	for (int i = 0; i < RLIM_NLIMITS; i++)
		if (getrlimit(i, &state->limits[i]) < 0)
			return false;
	return identify("/", state->root) && identify("", state->cwd) && take_status(state);
}

#else

bool thread_state_read(struct thread_state *state)
{
	(void)state;
	return false;
}

#endif

bool thread_state_equal(const struct thread_state *a, const struct thread_state *b)
{
	return strcmp(a->status, b->status) == 0 &&
	       memcmp(a->limits, b->limits, sizeof(a->limits)) == 0 &&
	       memcmp(a->root, b->root, sizeof(a->root)) == 0 &&
	       memcmp(a->cwd, b->cwd, sizeof(a->cwd)) == 0;
}
