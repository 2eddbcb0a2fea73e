/* The one table of policy keys. */
#ifndef POLICY_KEYS_H
#define POLICY_KEYS_H

#include <limits.h>

#include "util/buf.h"

enum key {
	KEY_VERSION,
	KEY_MODE,
	KEY_WORKSPACE,
	KEY_BACKEND,
	KEY_READ,
	KEY_WRITE,
	KEY_PROTECT,
	KEY_DENY,
	KEY_EXPOSE,
	KEY_GIT,
	KEY_TMP,
	KEY_HARD_LINKS,
	KEY_CACHES,
	KEY_STATE,
	KEY_NETWORK,
	KEY_LOOPBACK,
	KEY_HOSTS,
	KEY_UNIX_SOCKETS,
	KEY_DEVICES,
	KEY_MOUNTS,
	KEY_TMPFS,
	KEY_HERMETIC,
	KEY_HOSTNAME,
	KEY_PRESET,
	KEY_TIMEOUT,
	KEY_KILL_DELAY,
	KEY_LINGER,
	KEY_OUTPUT,
	/* These six are in the order of their guarantees. */
	KEY_MEMORY,
	KEY_CPUS,
	KEY_CPU_TIME,
	KEY_FILE_SIZE,
	KEY_PROCESSES,
	KEY_OPEN_FILES,
	KEY_ENV_INHERIT,
	KEY_ENV_DROP,
	KEY_ENV_KEEP,
	KEY_ENV_SET,
	KEY_MARKERS,
	KEY_MARKER_PREFIX,
	KEY_COMMANDS_DENY,
	KEY_REQUIRE_FOR,
	KEY_WAIVE,
	KEY_DENIALS,
	KEY_DOCKER_IMAGE,
	KEY_DOCKER_ENGINE,
	KEY_DOCKER_WORKSPACE,
	KEY_DOCKER_PULL,
	KEY_HELPER,
	KEY_NAMESPACES,
	KEY_LANDLOCK_ABI,
	KEY_UID,
	KEY_GID,
	KEY_RESIDENT,
	KEY_AUDIT,
	KEY_DEBUG,
	KEY_COUNT,
};

/* The values of keys that offer a choice. The first is the default. */
enum {
	MODE_WORKSPACE_WRITE,
	MODE_READ_ONLY,
	MODE_FULL_ACCESS,
	MODE_EXTERNAL
};
enum {
	CHOOSE_AUTO,
	CHOOSE_STRONGEST,
	CHOOSE_NAMED /* plus an sbx_backend */
};
enum {
	TMP_OWN,
	TMP_SHARED,
	TMP_PRIVATE,
	TMP_NONE
};
enum {
	HARD_LINKS_COPY,
	HARD_LINKS_SHARED
};
enum {
	CACHES_PRIVATE,
	CACHES_SHARED,
	CACHES_NONE
};
enum {
	INHERIT_ALL,
	INHERIT_CORE,
	INHERIT_NONE
};
enum {
	DENIALS_OBSERVE,
	DENIALS_INFER
};
enum {
	NAMESPACES_AUTO,
	NAMESPACES_OFF
};
enum {
	ENGINE_DOCKER,
	ENGINE_PODMAN
};
enum {
	PULL_MISSING,
	PULL_NEVER
};

enum value_type {
	TYPE_CHOICE,
	TYPE_SWITCH,
	TYPE_TEXT,
	TYPE_PATH,
	TYPE_TARGET, /* a place inside the sandbox */
	TYPE_MOUNT,  /* SOURCE:TARGET, and then perhaps :ro or :rw */
	TYPE_HOSTNAME,
	TYPE_DESTINATION,
	TYPE_NAME,	 /* of a variable */
	TYPE_ASSIGNMENT, /* NAME=VALUE; a map in a file */
	TYPE_SIZE,	 /* in bytes */
	TYPE_DURATION,	 /* in milliseconds */
	TYPE_THOUSANDTHS,
	TYPE_COUNT,
};

struct key_info {
	const char *name;
	enum value_type type;
	bool list;
	bool zero_ok;
	const char *const *choices;
	int64_t fallback;
	int64_t refused; /* a set of choices that this release cannot enforce; -1 is the whole key
			  */
};

extern const struct key_info key_table[KEY_COUNT];
/* "auto", "strongest", and then by sbx_backend. */
extern const char *const backend_choices[];
/* From SBX_RISK_LOW up. */
extern const char *const risk_choices[];

/* -1 if there is none. */
int key_find(const char *name);
/* Whether name is the part of some keys before their dot. */
bool key_is_section(const char *name);
const char *key_nearest(const char *name);
/* The key that name is, or that a slip of the finger turns into name; or -1. */
int key_find_near(const char *name);
/* Whether the key, with a value of that number, takes something away from a command. */
bool key_restricts(enum key key, int64_t number);
/* The position of text among choices, in any letter case and by any alias, or -1. */
int key_find_choice(const char *const *choices, const char *text);

struct mount_value {
	char source[PATH_MAX];
	char target[PATH_MAX];
	bool writable;
};

/* Drops a first "./" and a final slash. False if what is left is no plain path. */
bool key_tidy_target(char *target);
/* False if the text is no mount. A backslash makes a colon or a backslash part of a path. */
bool key_split_mount(const char *text, struct mount_value *mount);
/* Checks a value, and gives its number if it has one. On failure appends the cause to why. */
bool key_parse(enum key key, const char *text, int64_t *number, struct buf *why);

#endif
