#include "policy/host.h"

#include <errno.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "plan/record.h"
#include "util/env.h"
#include "util/path.h"

static const struct field host_fields[] = {
	FIELD(host, env, LIST),	      FIELD(host, home, TEXT),
	FIELD(host, workspace, TEXT), FIELD(host, helper, TEXT),
	FIELD(host, proxy, TEXT),     FIELD(host, audit, TEXT),
	FIELD(host, own_files, LIST), {0},
};

static bool find_home(struct host *host)
{
	const char *home = env_get(strv_items(&host->env), "HOME");
	struct passwd entry, *found = NULL;
	char space[2048];

	if (!home || home[0] != '/') {
		getpwuid_r(geteuid(), &entry, space, sizeof(space), &found);
		home = found ? found->pw_dir : NULL;
	}
	return !home || home[0] != '/' || (host->home = strdup(home));
}

int host_expand(const struct host *host, const sbx_policy *policy, enum key key,
		const struct value *value, const char *base, char **path, sbx_error **err)
{
	const char *text = value->text;

	if (text[0] == '~' && !host->home)
		return policy_error(policy, value->line, key_table[key].name,
				    "cannot expand ~, since there is no home folder", err);
	if (text[0] == '~')
		*path = text[1] ? path_join(host->home, text + 1 + strspn(text + 1, "/"))
				: strdup(host->home);
	else
		*path = base ? path_join(base, text) : strdup(text);
	return *path ? 0 : error_nomem(err);
}

int host_locate(const struct host *host, const sbx_policy *policy, enum key key, char **path,
		sbx_error **err)
{
	const struct value *value = policy_text(policy, key) ? policy->settings[key].values : NULL;
	char cwd[PATH_MAX] = "/";

	if ((!value || !strchr("/~", value->text[0])) && !getcwd(cwd, sizeof(cwd)))
		return error_errno(err, SBX_ESYSTEM, "%s: cannot tell the current directory",
				   key_table[key].name);
	return host_expand(host, policy, key, value ? value : &(struct value){.text = cwd}, cwd,
			   path, err);
}

int host_capture(const sbx_policy *policy, struct host *host, sbx_error **err)
{
	int rc;

	if (!strv_add_all(&host->env, env_current()) || !find_home(host))
		return error_nomem(err);
	rc = host_locate(host, policy, KEY_WORKSPACE, &host->workspace, err);
	if (rc < 0 || !policy_states(policy, KEY_AUDIT))
		return rc;
	return host_expand(host, policy, KEY_AUDIT, policy->settings[KEY_AUDIT].values,
			   host->workspace, &host->audit, err);
}

bool host_copy(const struct host *from, struct host *to)
{
	return record_copy(host_fields, from, to);
}

void host_clear(struct host *host)
{
	record_clear(host_fields, host);
}
