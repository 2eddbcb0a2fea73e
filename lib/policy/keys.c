#include "policy/keys.h"

#include <ctype.h>
#include <string.h>

#include "backend_names.h"
#include "protocol/plan.h"
#include "util/array.h"

#define CHOICES(...) .type = TYPE_CHOICE, .choices = ((const char *const[]){__VA_ARGS__, NULL})

const char *const backend_choices[] = {
	"auto",
	"strongest",
	BACKEND_NAMES,
	NULL,
};

const char *const risk_choices[] = {"low", "medium", "high", "critical", NULL};

const struct key_info key_table[KEY_COUNT] = {
	[KEY_VERSION] = {"version", CHOICES("1")},
	[KEY_MODE] = {"mode", CHOICES("workspace-write", "read-only", "danger-full-access",
				      "external-sandbox")},
	[KEY_WORKSPACE] = {"workspace", .type = TYPE_PATH},
	[KEY_BACKEND] = {"backend", TYPE_CHOICE, .choices = backend_choices},
	[KEY_READ] = {"read", TYPE_PATH, .list = true},
	[KEY_WRITE] = {"write", TYPE_PATH, .list = true},
	[KEY_PROTECT] = {"protect", TYPE_PATH, .list = true},
	[KEY_DENY] = {"deny", TYPE_PATH, .list = true},
	[KEY_EXPOSE] = {"expose", TYPE_PATH, .list = true},
	[KEY_GIT] = {"git", CHOICES("read-only", "commit", "write")},
	[KEY_TMP] = {"tmp", CHOICES("own", "shared", "private", "none")},
	[KEY_HARD_LINKS] = {"hard_links", CHOICES("copy", "shared")},
	[KEY_CACHES] = {"caches", CHOICES("private", "shared", "none")},
	[KEY_STATE] = {"state", .type = TYPE_PATH},
	[KEY_NETWORK] = {"network", .type = TYPE_SWITCH},
	[KEY_LOOPBACK] = {"loopback", CHOICES("private", "host", "none"),
			  .refused = BIT(LOOPBACK_HOST)},
	[KEY_HOSTS] = {"hosts", TYPE_DESTINATION, .list = true},
	[KEY_UNIX_SOCKETS] = {"unix_sockets", TYPE_PATH, .list = true},
	[KEY_DEVICES] = {"devices", TYPE_PATH, .list = true},
	[KEY_MOUNTS] = {"mounts", TYPE_MOUNT, .list = true},
	[KEY_TMPFS] = {"tmpfs", TYPE_PATH, .list = true},
	[KEY_HERMETIC] = {"hermetic", .type = TYPE_SWITCH},
	[KEY_HOSTNAME] = {"hostname", .type = TYPE_HOSTNAME},
	[KEY_PRESET] = {"limits.preset", CHOICES("low", "medium", "high", "max")},
	[KEY_TIMEOUT] = {"limits.timeout", .type = TYPE_DURATION},
	[KEY_KILL_DELAY] = {"limits.kill_delay", TYPE_DURATION, .zero_ok = true, .fallback = 5000},
	[KEY_LINGER] = {"limits.linger", TYPE_DURATION, .zero_ok = true, .fallback = 10000},
	[KEY_OUTPUT] = {"limits.output", TYPE_SIZE, .zero_ok = true, .fallback = 64 << 20},
	[KEY_MEMORY] = {"limits.memory", .type = TYPE_SIZE},
	[KEY_CPUS] = {"limits.cpus", .type = TYPE_THOUSANDTHS},
	[KEY_CPU_TIME] = {"limits.cpu_time", .type = TYPE_DURATION},
	[KEY_FILE_SIZE] = {"limits.file_size", .type = TYPE_SIZE},
	[KEY_PROCESSES] = {"limits.processes", .type = TYPE_COUNT},
	[KEY_OPEN_FILES] = {"limits.open_files", .type = TYPE_COUNT},
	[KEY_ENV_INHERIT] = {"env.inherit", CHOICES("all", "core", "none")},
	[KEY_ENV_DROP] = {"env.drop", TYPE_NAME, .list = true},
	[KEY_ENV_KEEP] = {"env.keep", TYPE_NAME, .list = true},
	[KEY_ENV_SET] = {"env.set", TYPE_ASSIGNMENT, .list = true},
	[KEY_MARKERS] = {"env.markers", TYPE_SWITCH, .fallback = true},
	[KEY_MARKER_PREFIX] = {"env.marker_prefix", .type = TYPE_NAME},
	[KEY_COMMANDS_DENY] = {"commands.deny", TYPE_PATH, .list = true},
	[KEY_REQUIRE_FOR] = {"require_for", TYPE_CHOICE, .list = true, .choices = risk_choices},
	[KEY_WAIVE] = {"waive", TYPE_CHOICE, .list = true, .choices = guarantee_names},
	[KEY_DENIALS] = {"denials", CHOICES("observe", "infer")},
	[KEY_DOCKER_IMAGE] = {"docker.image", .type = TYPE_TEXT},
	[KEY_DOCKER_ENGINE] = {"docker.engine", CHOICES("docker", "podman")},
	[KEY_DOCKER_WORKSPACE] = {"docker.workspace", .type = TYPE_TARGET},
	[KEY_DOCKER_PULL] = {"docker.pull", CHOICES("missing", "never")},
	[KEY_HELPER] = {"linux.helper", .type = TYPE_PATH},
	[KEY_NAMESPACES] = {"linux.namespaces", CHOICES("auto", "off")},
	[KEY_LANDLOCK_ABI] = {"linux.landlock_abi", TYPE_COUNT, .zero_ok = true,
			      .fallback = INT32_MAX},
	[KEY_UID] = {"linux.uid", TYPE_COUNT, .zero_ok = true},
	[KEY_GID] = {"linux.gid", TYPE_COUNT, .zero_ok = true},
	[KEY_RESIDENT] = {"linux.resident", .type = TYPE_SWITCH},
	[KEY_AUDIT] = {"audit", .type = TYPE_PATH},
	[KEY_DEBUG] = {"debug", .type = TYPE_SWITCH},
};

int key_find(const char *name)
{
	for (int key = 0; key < KEY_COUNT; key++)
		if (strcmp(key_table[key].name, name) == 0)
			return key;
	return -1;
}

bool key_is_section(const char *name)
{
	size_t length = strlen(name);

	for (int key = 0; key < KEY_COUNT; key++)
		if (strncmp(key_table[key].name, name, length) == 0 &&
		    key_table[key].name[length] == '.')
			return true;
	return false;
}

static size_t least_of(size_t a, size_t b)
{
	return a < b ? a : b;
}

/* How many letters must be added, dropped, changed or swapped to turn typed into known. */
static size_t distance(const char *typed, const char *known)
{
	enum {
		LONGEST = 40
	};
	const size_t length = strnlen(known, LONGEST);
	size_t rows[3][LONGEST + 1] = {{0}}, i = 0;

	for (size_t j = 0; j <= length; j++)
		rows[0][j] = j;
	for (; i < LONGEST && typed[i]; i++) {
		const size_t *before = rows[(i + 2) % 3], *above = rows[i % 3];
		const int letter = tolower((unsigned char)typed[i]);
		size_t *row = rows[(i + 1) % 3];

		row[0] = i + 1;
		for (size_t j = 1; j <= length; j++) {
			row[j] = least_of(above[j - 1] + (letter != known[j - 1]),
					  least_of(above[j], row[j - 1]) + 1);
			if (i && j > 1 && letter == known[j - 2] &&
			    tolower((unsigned char)typed[i - 1]) == known[j - 1])
				row[j] = least_of(row[j], before[j - 2] + 1);
		}
	}
	return rows[i % 3][length];
}

int key_find_near(const char *name)
{
	enum {
		LONG_WORD = 7 /* has room for two slips */
	};
	int nearest = -1;
	size_t least = SIZE_MAX;

	for (int key = 0; key < KEY_COUNT; key++) {
		const char *known = key_table[key].name, *dot = strchr(known, '.');
		const size_t cost = distance(name, known);

		if (cost < least && cost <= (strlen(dot ? dot + 1 : known) < LONG_WORD ? 1U : 2U)) {
			least = cost;
			nearest = key;
		}
	}
	return nearest;
}

const char *key_nearest(const char *name)
{
	const char *nearest = NULL;
	size_t least = SIZE_MAX;

	for (int key = 0; key < KEY_COUNT; key++) {
		const char *known = key_table[key].name, *dot = strchr(known, '.');
		size_t cost = 2 * distance(name, known);

		/* The section is easily forgotten: "timeout" means limits.timeout. */
		if (dot && 2 * distance(name, dot + 1) + 1 < cost)
			cost = 2 * distance(name, dot + 1) + 1;
		if (cost < least) {
			least = cost;
			nearest = known;
		}
	}
	return nearest;
}

bool key_restricts(enum key key, int64_t number)
{
	/* These grant, furnish or tune. A key that is not named here counts as a restriction. */
	static const enum key others[] = {
		KEY_VERSION,	   KEY_WORKSPACE,
		KEY_BACKEND,	   KEY_WRITE,
		KEY_HOSTS,	   KEY_UNIX_SOCKETS,
		KEY_DEVICES,	   KEY_MOUNTS,
		KEY_TMPFS,	   KEY_HOSTNAME,
		KEY_KILL_DELAY,	   KEY_LINGER,
		KEY_OUTPUT,	   KEY_ENV_KEEP,
		KEY_ENV_SET,	   KEY_MARKERS,
		KEY_MARKER_PREFIX, KEY_WAIVE,
		KEY_DENIALS,	   KEY_DOCKER_IMAGE,
		KEY_DOCKER_ENGINE, KEY_DOCKER_WORKSPACE,
		KEY_DOCKER_PULL,   KEY_HELPER,
		KEY_NAMESPACES,	   KEY_LANDLOCK_ABI,
		KEY_UID,	   KEY_GID,
		KEY_RESIDENT,	   KEY_AUDIT,
		KEY_DEBUG,	   KEY_EXPOSE,
		KEY_CACHES,	   KEY_STATE,
	};

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (others[i] == key)
			return false;
	switch (key) {
	case KEY_MODE:
		return number < MODE_FULL_ACCESS;
	case KEY_GIT:
		return number != GIT_WRITE;
	case KEY_TMP:
		return number != TMP_SHARED;
	case KEY_HARD_LINKS:
		return number == HARD_LINKS_COPY;
	case KEY_NETWORK:
		return !number;
	case KEY_HERMETIC:
		return number;
	case KEY_ENV_INHERIT:
		return number != INHERIT_ALL;
	default:
		return true;
	}
}
