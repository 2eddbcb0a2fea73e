#include "util/env.h"

#include <string.h>
#include <unistd.h>

/* A shared library on macOS cannot link to the variable itself. */
#ifdef __APPLE__
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#endif

const char *const *env_current(void)
{
	static const char *const empty[] = {NULL};

	return environ ? (const char *const *)environ : empty;
}

void env_replace(const char *const *env)
{
	environ = (char **)env;
}

static bool names(const char *entry, const char *name)
{
	size_t length = strcspn(name, "=");

	return strncmp(entry, name, length) == 0 && entry[length] == '=';
}

char *env_name(const char *entry)
{
	return strndup(entry, strcspn(entry, "="));
}

const char *env_get(const char *const *env, const char *name)
{
	for (; *env; env++)
		if (names(*env, name))
			return strchr(*env, '=') + 1;
	return NULL;
}

bool env_names(const struct strv *changes, const char *name)
{
	return env_get(strv_items(changes), name) || strings_find(strv_items(changes), name) >= 0;
}

void env_unset(struct strv *env, const char *name)
{
	for (size_t i = env->count; i-- > 0;)
		if (names(env->items[i], name))
			strv_remove(env, i);
}

bool env_apply(struct strv *env, const char *entry)
{
	env_unset(env, entry);
	return !strchr(entry, '=') || strv_add(env, entry);
}

bool env_set(struct strv *env, const char *name, const char *value)
{
	env_unset(env, name);
	return strv_addf(env, "%s=%s", name, value);
}
