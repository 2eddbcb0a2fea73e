#include "policy/host.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/array.h"
#include "util/env.h"
#include "util/path.h"
#include "util/resource_error.h"

const struct field host_fields[] = {
	FIELD(host, env, LIST),	      FIELD(host, home, TEXT),	       FIELD(host, workspace, TEXT),
	FIELD(host, helper, TEXT),    FIELD(host, proxy, TEXT),	       FIELD(host, audit, TEXT),
	FIELD(host, own_files, LIST), FIELD(host, account_home, TEXT), {0},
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

/* Gives the home folder in a line of /etc/passwd, if the line is this user's. */
static const char *home_in(char *line)
{
	char *fields[6] = {0}, *end;

	for (size_t i = 0; line && i < ARRAY_SIZE(fields); i++)
		fields[i] = strsep(&line, ":");
	if (!fields[5] || *fields[5] != '/')
		return NULL;
	return strtoul(fields[2], &end, 10) == geteuid() && end != fields[2] ? fields[5] : NULL;
}

/*
 * A host may point HOME elsewhere, and the user's keys are still where they were. getpwuid() is
 * avoided, since it would load modules into every host and may wait for a server.
 */
static int find_account_home(struct host *host, sbx_error **err)
{
	const size_t largest = 64 << 20;
	AUTO_BUF text = {0};
	const char *home = NULL;
	struct stat st;
	int resource_error = 0;

	if (resource_error_unless(&resource_error, buf_add_file(&text, "/etc/passwd", largest)))
		for (char *rest = text.data; rest && !home;)
			home = home_in(strsep(&rest, "\n"));
	if (home && !strings_equal(home, host->home) &&
	    resource_error_unless(&resource_error, stat(home, &st) == 0) &&
	    st.st_uid == geteuid() && !(host->account_home = strdup(home)))
		resource_error = ENOMEM;
	return resource_error_report(0, resource_error, "cannot look for the user's home folder",
				     err);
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
	if (!strv_add_all(&host->env, env_current()) || !find_home(host))
		return error_nomem(err);
	TRY(find_account_home(host, err));
	TRY(host_locate(host, policy, KEY_WORKSPACE, &host->workspace, err));
	if (!policy_states(policy, KEY_AUDIT))
		return 0;
	return host_expand(host, policy, KEY_AUDIT, policy->settings[KEY_AUDIT].values,
			   host->workspace, &host->audit, err);
}

bool host_copy(const struct host *from, struct host *to)
{
	return fields_copy(host_fields, from, to) &&
	       strv_add_all(&to->secrets, strv_items(&from->secrets));
}

void host_clear(struct host *host)
{
	fields_clear(host_fields, host);
	strv_clear(&host->secrets);
}
