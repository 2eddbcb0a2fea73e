/*
 * What the library tells the helper. A sandbox plan says how to build a sandbox, and a command plan
 * what to run in it. All zeroes is an empty plan.
 */
#pragma once

#include "access/plan.h"
#include "protocol/fields.h"

/* As `waive` spells them, then "limits" for all of those, then NULL. */
extern const char *const guarantee_names[];

enum key {
#define KEY(id, ...) KEY_##id,
#include "protocol/keys.def"
#undef KEY
	KEY_COUNT,
};

enum lifetime {
	LIFETIME_ONE_SHOT,
	LIFETIME_RESIDENT, /* as that, but its command plan comes later */
	LIFETIME_PRIVATE,  /* a live sandbox, whose helper is the host's child */
	LIFETIME_NAMED	   /* a live sandbox that is to outlive its host */
};

enum loopback {
	LOOPBACK_PRIVATE,
	LOOPBACK_HOST,
	LOOPBACK_NONE,
};

enum changes_mode {
	CHANGES_DIRECT,
	CHANGES_RECORD,
	CHANGES_STAGE,
};

/* The words of each cache that mirrors one of the host's. */
enum {
	MIRROR_NAME,  /* a slash, and its name among the workspace's caches */
	MIRROR_HOST,  /* canonical */
	MIRROR_RULES, /* a mark, and then its patterns from lists/caches */
	MIRROR_WORDS
};

/* That mark, if the folder is made even where the host has none. */
#define MIRROR_ALWAYS '+'

struct sandbox_plan {
#define MEMBER(type, name) type name;
#include "protocol/sandbox_plan.def"
#undef MEMBER
	struct access_plan access;
	int64_t setting[KEY_COUNT]; /* the value of each key whose row says SENT */
};

struct command_plan {
#define MEMBER(type, name) type name;
#include "protocol/command_plan.def"
#undef MEMBER
};

static inline bool plan_is_live(const struct sandbox_plan *plan)
{
	return plan->lifetime >= LIFETIME_PRIVATE;
}

/* Whether a refused call can wait for the host's answer. */
static inline bool plan_asks(const struct sandbox_plan *plan)
{
	return plan->setting[KEY_ASK] && plan->access.grantable && plan->access.observe;
}

extern const struct field sandbox_plan_fields[];
extern const struct field command_plan_fields[];

/* Stores a NAME=VALUE word in the plan that has such a field. */
int plan_decode_word(const char *word, struct sandbox_plan *plan, struct command_plan *command,
		     sbx_error **err);

/* For a host that starts the helper itself. The command's variables travel under this prefix. */
#define PLAN_ENV_PREFIX "SBX_ENV_"
#define PLAN_BACKEND_PREFIX "SBX_BACKEND_"
#define PLAN_UPSTREAM_PREFIX "SBX_UPSTREAM_"

/* Appends the helper's arguments and variables. False without memory. */
bool plan_export(const struct sandbox_plan *plan, const struct command_plan *command,
		 struct strv *args, struct strv *env);
int plan_import(const char *const *args, const char *const *env, struct sandbox_plan *plan,
		struct command_plan *command, sbx_error **err);
void plan_clear(struct sandbox_plan *plan);
void command_plan_clear(struct command_plan *command);
