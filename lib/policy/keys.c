#include "policy/keys.h"

#include <ctype.h>
#include <string.h>

#include "plan/plan.h"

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
	[KEY_GIT] = {"git", CHOICES("read-only", "commit", "write")},
	[KEY_TMP] = {"tmp", CHOICES("shared", "private", "none")},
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
	[KEY_OUTPUT] = {"limits.output", TYPE_SIZE, .zero_ok = true, .fallback = 1 << 20},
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

/* How many letters must be added, dropped or changed to turn typed into known. */
static size_t distance(const char *typed, const char *known)
{
	enum {
		LONGEST = 40
	};
	size_t row[LONGEST + 1], length = strnlen(known, LONGEST);

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (size_t i = 0; i < LONGEST && typed[i]; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t best = diagonal + (tolower((unsigned char)typed[i]) != known[j - 1]);
			size_t beside = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;

			diagonal = row[j];
			row[j] = beside < best ? beside : best;
		}
	}
	return row[length];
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
