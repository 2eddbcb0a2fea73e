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
static bool take_status(struct standing *standing)
{
	struct buf text = {0};
	bool ok = buf_add_file(&text, "/proc/thread-self/status", 1 << 16);
	size_t kept = 0, length;

	for (const char *line = buf_text(&text); ok && *line; line += length) {
		length = strcspn(line, "\n");
		length += line[length] != '\0';
		if (!is_inherited(line))
			continue;
		ok = kept + length < sizeof(standing->status);
		if (ok)
			memcpy(standing->status + kept, line, length);
		kept += length;
	}
	buf_clear(&text);
	return ok && strstr(standing->status, "Umask:");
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

bool standing_take(struct standing *standing)
{
	*standing = (struct standing){0};
	for (int i = 0; i < RLIM_NLIMITS; i++)
		if (getrlimit(i, &standing->limits[i]) < 0)
			return false;
	return identify("/", standing->root) && identify("", standing->cwd) &&
	       take_status(standing);
}

#else

bool standing_take(struct standing *standing)
{
	(void)standing;
	return false;
}

#endif

bool standing_equal(const struct standing *a, const struct standing *b)
{
	return strcmp(a->status, b->status) == 0 &&
	       memcmp(a->limits, b->limits, sizeof(a->limits)) == 0 &&
	       memcmp(a->root, b->root, sizeof(a->root)) == 0 &&
	       memcmp(a->cwd, b->cwd, sizeof(a->cwd)) == 0;
}
