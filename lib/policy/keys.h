/* What a policy key is, and how keys are found and their values parsed. See protocol/keys.def. */
#pragma once

#include <limits.h>

#include "protocol/plan.h"
#include "util/buf.h"

/* The values of keys that have choices. The first is the default. */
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
	TYPE_CREDENTIAL, /* NAME@HOST; a map in a file */
	TYPE_PORT,	 /* PORT or HOST_PORT:PORT */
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
	const char *const *choices;
	bool list;
	bool zero_ok;
	bool common;	  /* every back end has the key; any other key has to be in its `keys` */
	bool sent;	  /* the helper finds the value in its plan, as setting[key] */
	bool grantable;	  /* a single command may ask for the key */
	int64_t fallback; /* the default */
	int64_t rests_on; /* a set of guarantees; without any, no waiver covers the key */
	int64_t lax;	  /* the set of choices that restrict nothing, or -1 for every value */
	int64_t refused;  /* the set of choices that this release cannot enforce */
};

extern const struct key_info key_table[KEY_COUNT];
/* "auto", "strongest", and then by sbx_backend. */
extern const char *const backend_choices[];
/* From SBX_RISK_LOW up. */
extern const char *const risk_choices[];

/* Gives -1 if there is no such key. */
int key_find(const char *name);
/* Whether name is the part of some keys before their dot. */
bool key_is_section(const char *name);
/* The key that name nearly is, with or without its section; or NULL. */
const char *key_nearest(const char *name);
/* The key that name is, or that a typing error turns into name; or -1. */
int key_find_near(const char *name);
/* Whether the key, with a value of that number, takes something away from a command. */
bool key_restricts(enum key key, int64_t number);
/* The position of text among choices, in any letter case and by any alias, or -1. */
int key_find_choice(const char *const *choices, const char *text);
/* 1 for on, 0 for off, and -1 for any other text. */
int key_parse_switch(const char *text);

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
