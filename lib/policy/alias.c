#include "policy/alias.h"

#include <strings.h>

enum {
	NAMES_BACKEND = 1 << 0,
	OF_BUILD_WORKER = 1 << 1,
	IS_LEVEL = 1 << 2,
	IS_SHARE = 1 << 3, /* of a CPU, which is best effort */
	IN_MEGABYTES = 1 << 4,
	INVERTED = 1 << 5,
	IS_SWITCH = 1 << 6,
	UNUSED = 1 << 7,
};

struct alias {
	const char *name;
	int key;
	unsigned int traits;
	const char *only; /* the one value that this row is for, or NULL */
	const char *means;
};

static const struct alias alias_table[] = {
	{"level", KEY_BACKEND, NAMES_BACKEND | IS_LEVEL, "auto", "strongest"},
	{"level", KEY_BACKEND, NAMES_BACKEND | IS_LEVEL, NULL, NULL},
	{"mode", KEY_BACKEND, NAMES_BACKEND, "docker", "docker"},
	{"mode", KEY_BACKEND, NAMES_BACKEND, "python", "auto"},
	{"enabled", -1, IS_SWITCH, NULL, NULL},
	{"binary_path", -1, OF_BUILD_WORKER | UNUSED, NULL, NULL},
	{"network_isolation", KEY_NETWORK, OF_BUILD_WORKER | INVERTED, NULL, NULL},
	{"writable_paths", KEY_WRITE, 0, NULL, NULL},
	{"docker_image", KEY_DOCKER_IMAGE, 0, NULL, NULL},
	{"memory_limit", KEY_MEMORY, 0, NULL, NULL},
	{"resources.memory", KEY_MEMORY, 0, NULL, NULL},
	{"cpu_limit", KEY_CPUS, IS_SHARE, NULL, NULL},
	{"resources.cpu", KEY_CPUS, IS_SHARE, NULL, NULL},
	{"max_file_size_mb", KEY_FILE_SIZE, IN_MEGABYTES, NULL, NULL},
	{"max_cpu_seconds", KEY_CPU_TIME, 0, NULL, NULL},
	{"kill_delay", KEY_KILL_DELAY, 0, NULL, NULL},
	{"preset", KEY_PRESET, 0, NULL, NULL},
	{"timeout", KEY_TIMEOUT, 0, NULL, NULL},
	{0},
};

const struct alias *alias_find(const char *name, const char *value)
{
	for (const struct alias *alias = alias_table; alias->name; alias++)
		if (strcmp(alias->name, name) == 0 &&
		    (!alias->only || (value && strcasecmp(alias->only, value) == 0)))
			return alias;
	return NULL;
}

bool alias_is_section(const char *name)
{
	return strcmp(name, "resources") == 0;
}

int alias_mark_seen(struct aliases *aliases, const struct alias *alias)
{
	aliases->seen |= alias->traits;
	if (alias->key >= 0)
		aliases->spelled[alias->key] = true;
	return alias->key;
}

int alias_put(sbx_policy *policy, struct aliases *aliases, const struct alias *alias,
	      const char *value, int line, sbx_error **err)
{
	AUTO_BUF text = {0};
	int64_t on = 0;

	if (alias->traits & UNUSED)
		return policy_warn(policy, err, "line %d: %s: libsbx does not need it", line,
				   alias->name);
	if (alias->traits & (IS_SWITCH | INVERTED) && !key_parse(KEY_NETWORK, value, &on, &text))
		return policy_error(policy, line, alias->name, buf_text(&text), err);
	if (alias->traits & IS_SWITCH) {
		aliases->disabled = !on;
		return 0;
	}
	if (alias->traits & INVERTED)
		value = on ? "off" : "on";
	buf_addf(&text, "%s%s", alias->means ? alias->means : value,
		 alias->traits & IN_MEGABYTES ? "M" : "");
	if (text.failed)
		return error_nomem(err);
	TRY(policy_put(policy, (enum key)alias->key, buf_text(&text), line, err));
	if (alias->traits & IS_SHARE)
		policy->best_effort |= BIT(GUARANTEE_CPUS);
	return 0;
}

/*
 * The other program's own switch governs its own settings. A rule in our words stays, so that it
 * is enforced or refused like any other. Returns whether anything was set aside.
 */
static bool set_aside(sbx_policy *policy, const struct aliases *aliases, enum key first,
		      enum key last)
{
	bool any = false;

	for (enum key key = first; key <= last; key++)
		if (aliases->spelled[key]) {
			policy_unset(policy, key);
			any = true;
		}
	return any;
}

int alias_finish(sbx_policy *policy, const struct aliases *aliases, sbx_error **err)
{
	int64_t backend = policy_number(policy, KEY_BACKEND) - CHOOSE_NAMED;
	bool is_worker = aliases->seen & OF_BUILD_WORKER ||
			 (aliases->under_execution && !(aliases->seen & NAMES_BACKEND));

	if (aliases->disabled) {
		/* Among such settings, `network` is the other program's word as much as ours. */
		if (set_aside(policy, aliases, 0, KEY_COUNT - 1))
			policy_unset(policy, KEY_NETWORK);
		TRY(policy_put(policy, KEY_BACKEND, "none", 0, err));
		policy->origin.switched_off = true;
		return 0;
	}
	if (aliases->seen & IS_LEVEL && backend == SBX_BACKEND_NONE)
		set_aside(policy, aliases, KEY_PRESET, KEY_OPEN_FILES);
	if (!is_worker || policy_states(policy, KEY_HOSTNAME) || backend == SBX_BACKEND_NONE ||
	    backend == SBX_BACKEND_ULIMIT || policy_number(policy, KEY_MODE) >= MODE_FULL_ACCESS)
		return 0;
	return policy_put(policy, KEY_HOSTNAME, "localhost", 0, err);
}
