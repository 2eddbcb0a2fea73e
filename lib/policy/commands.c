/* commands.deny: from names to the files that they stand for. */
#include "access/rule.h"
#include "policy/compile.h"
#include "util/env.h"
#include "util/path.h"
#include "util/program.h"
#include "util/resource_error.h"

static bool add_along(const char *search, const char *cwd, const char *name, struct strv *places)
{
	while (search && *search) {
		const int length = (int)strcspn(search, ":"), root = *search == '/';

		if (!strv_addf(places, "%s/%.*s/%s", root ? "" : cwd, length - root, search + root,
			       name))
			return false;
		search += length + (search[length] == ':');
	}
	return true;
}

/* Searches more than the command's own PATH, which the command is free to change. */
static int list_places(const sbx_policy *policy, const struct host *host, const char *search,
		       const char *cwd, const struct value *entry, struct strv *places,
		       sbx_error **err)
{
	static const char usual[] = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
	const char *hosts = env_get(strv_items(&host->env), "PATH");
	char *path;

	if (strchr(entry->text, '/')) {
		TRY(host_expand(host, policy, KEY_COMMANDS_DENY, entry, NULL, &path, err));
		return strv_take(places, path) ? 0 : error_nomem(err);
	}
	if (search && hosts && strcmp(search, hosts) == 0)
		search = NULL;
	if (add_along(usual, cwd, entry->text, places) &&
	    add_along(hosts, cwd, entry->text, places) &&
	    add_along(search, cwd, entry->text, places))
		return 0;
	return error_nomem(err);
}

int policy_compile_commands(const sbx_policy *policy, const struct host *host, const char *search,
			    const char *cwd, struct sandbox_plan *plan, sbx_error **err)
{
	const struct setting *denied = &policy->settings[KEY_COMMANDS_DENY];

	for (size_t i = 0; i < denied->count; i++) {
		struct rule rule = {RULE_DENY, FROM_COMMANDS, denied->values[i].line, -1, NULL};
		AUTO_STRV places = {0};

		TRY(list_places(policy, host, search, cwd, &denied->values[i], &places, err));
		for (size_t j = 0; (rule.path = strv_items(&places)[j]); j++)
			if (!rule_add(&plan->access, &rule))
				return error_nomem(err);
	}
	return 0;
}

int policy_find_command(const sbx_policy *policy, const struct host *host, const char *search,
			const char *cwd, const char *program, const struct value **entry,
			sbx_error **err)
{
	const struct setting *denied = &policy->settings[KEY_COMMANDS_DENY];
	char found[PATH_MAX], path[PATH_MAX];
	struct resolved file, other;
	int resource_error = 0;
	bool exists = denied->count && program_find(program, search, cwd, found, &resource_error) &&
		      path_join_into(path, cwd, found) &&
		      program_identify("/", path, &file, &resource_error);
	struct stat st = exists ? file.st : (struct stat){0};

	*entry = NULL;
	exists = exists &&
		 !resource_error_save(&resource_error, resolve("/", host->workspace, NULL, &file));
	for (size_t i = 0; !*entry && i < denied->count; i++) {
		AUTO_STRV places = {0};

		TRY(list_places(policy, host, search, cwd, &denied->values[i], &places, err));
		bool covers = strcmp(denied->values[i].text, path_last(program)) == 0;
		for (size_t j = 0; exists && !covers && j < places.count; j++)
			covers = program_identify(file.path, places.items[j], &other,
						  &resource_error) &&
				 other.st.st_dev == st.st_dev && other.st.st_ino == st.st_ino;
		*entry = covers ? &denied->values[i] : NULL;
	}
	return resource_error_report(0, resource_error, "commands.deny: cannot look the program up",
				     err);
}
