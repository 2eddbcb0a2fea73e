/* The settings of sandbox-runtime. */
#include <stdlib.h>
#include <string.h>

#include "policy/import/import.h"

enum {
	USUAL_DEPTH = 3,
	MOST_DEPTH = 10
};

/* What is listed here and read nowhere tunes its own machinery, or only loosens it. */
static const struct member top_members[] = {
	{"filesystem", SHAPE_OBJECT},
	{"network", SHAPE_OBJECT},
	{"mandatoryDenySearchDepth", SHAPE_NUMBER},
	{"ignoreViolations", SHAPE_OBJECT},
	{"ripgrep", SHAPE_OBJECT},
	{"allowPty", SHAPE_SWITCH},
	{"allowAppleEvents", SHAPE_SWITCH},
	{"enableWeakerNestedSandbox", SHAPE_SWITCH},
	{"enableWeakerNetworkIsolation", SHAPE_SWITCH},
	{0},
};

static const struct member filesystem_members[] = {
	{"denyRead", SHAPE_TEXTS},  {"allowRead", SHAPE_TEXTS},	      {"allowWrite", SHAPE_TEXTS},
	{"denyWrite", SHAPE_TEXTS}, {"allowGitConfig", SHAPE_SWITCH}, {0},
};

static const struct member network_members[] = {
	{"allowedDomains", SHAPE_TEXTS},
	{"deniedDomains", SHAPE_TEXTS},
	{"deniedDomainReasons", SHAPE_OBJECT},
	{"allowUnixSockets", SHAPE_TEXTS},
	{"allowAllUnixSockets", SHAPE_SWITCH},
	{"allowLocalBinding", SHAPE_SWITCH},
	{"httpProxyPort", SHAPE_ANY},
	{"socksProxyPort", SHAPE_ANY},
	{0},
};

static bool is_pattern(const char *path)
{
	return strpbrk(path, "*?[");
}

/* To it `a**b` spans folders, `[!a]` is no negation, `[^a]` takes a slash, and `\` is a letter. */
static bool matches_as_ours(const char *pattern)
{
	for (const char *stars = pattern; (stars = strstr(stars, "**")); stars += 2)
		if ((stars != pattern && stars[-1] != '/') || (stars[2] && stars[2] != '/'))
			return false;
	for (const char *set = pattern; (set = strchr(set, '[')); set++)
		if (set[1] == '!' || set[1] == '^' || set[strcspn(set, "/]")] == '/')
			return false;
	return !strchr(pattern, '\\');
}

static int read_path(struct importer *im, const char *field, enum key key, const char *entry)
{
	const size_t length = strlen(entry);
	/* That ending says "and all below", as each of our rules does. */
	const bool is_tree = length >= 3 && strcmp(entry + length - 3, "/**") == 0;
	char *path = strndup(entry, is_tree ? length - 2 : length);
	int rc = 0;

	if (!path)
		return error_nomem(im->err);
	if (is_pattern(path) && key == KEY_PROTECT)
		rc = import_fail(im, field,
				 "\"%.100s\": libsbx imports no pattern here; list the paths, or "
				 "move the pattern to denyRead",
				 entry);
	else if (is_pattern(path) && key == KEY_DENY && !matches_as_ours(path))
		rc = import_fail(im, field,
				 "\"%.100s\": libsbx would match other files; use ** only as a "
				 "whole name, and no backslash or negated set",
				 entry);
	else if (is_pattern(path) && key != KEY_DENY)
		rc = import_warn(im, field, "a pattern here grants only the path that it spells");
	if (rc == 0)
		rc = import_put_path(im, field, key, path);
	free(path);
	return rc;
}

/* field is SECTION.MEMBER. */
static int read_paths(struct importer *im, const json_t *section, const char *field, enum key key)
{
	const json_t *list = json_object_get(section, strchr(field, '.') + 1);
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < json_array_size(list); i++)
		rc = read_path(im, field, key, json_string_value(json_array_get(list, i)));
	return rc;
}

static int read_exceptions(struct importer *im, const json_t *filesystem)
{
	int rc;

	if (!policy_states(im->policy, KEY_DENY) ||
	    !json_array_size(json_object_get(filesystem, "allowRead")))
		return 0;
	/* Once `read` is set, it has to name all that is readable. */
	rc = import_put(im, "filesystem.allowRead", KEY_READ, "/");
	return rc < 0 ? rc : read_paths(im, filesystem, "filesystem.allowRead", KEY_READ);
}

static int read_git(struct importer *im, const json_t *filesystem)
{
	int rc = 0;

#ifdef __linux__
	/* Elsewhere no back end gives it, so all of .git stays read-only. */
	if (policy_states(im->policy, KEY_WRITE))
		rc = import_put(im, "filesystem.allowWrite", KEY_GIT, "commit");
#endif
	if (rc < 0 || !json_is_true(json_object_get(filesystem, "allowGitConfig")))
		return rc;
	return import_warn(im, "filesystem.allowGitConfig",
			   "not granted, since git's configuration can run programs as a hook can");
}

static int read_filesystem(struct importer *im, json_t *filesystem)
{
	int rc;

	if ((rc = import_check_members(im, "filesystem.", filesystem, filesystem_members)) < 0 ||
	    (rc = import_put(im, "filesystem", KEY_MODE, "read-only")) < 0 ||
	    (rc = read_paths(im, filesystem, "filesystem.denyRead", KEY_DENY)) < 0 ||
	    (rc = read_exceptions(im, filesystem)) < 0 ||
	    (rc = read_paths(im, filesystem, "filesystem.allowWrite", KEY_WRITE)) < 0 ||
	    (rc = read_paths(im, filesystem, "filesystem.denyWrite", KEY_PROTECT)) < 0)
		return rc;
	return read_git(im, filesystem);
}

static int read_sockets(struct importer *im, const json_t *network)
{
	if (json_is_true(json_object_get(network, "allowAllUnixSockets")))
		return import_put(im, "network.allowAllUnixSockets", KEY_UNIX_SOCKETS, "/");
#ifdef __linux__
	/* It ignores the list on Linux, so a file that names an engine's socket may look safe. */
	if (json_array_size(json_object_get(network, "allowUnixSockets")))
		return import_warn(im, "network.allowUnixSockets",
				   "not granted, as by sandbox-runtime on Linux; set unix_sockets");
#endif
	return read_paths(im, network, "network.allowUnixSockets", KEY_UNIX_SOCKETS);
}

static int refuse_proxy(struct importer *im, const json_t *network, const char *field)
{
	return json_object_get(network, strchr(field, '.') + 1)
		       ? import_fail(im, field,
				     "libsbx cannot leave the filtering to another proxy")
		       : 0;
}

static int read_network(struct importer *im, json_t *network)
{
	int rc;

	if ((rc = import_check_members(im, "network.", network, network_members)) < 0 ||
	    (rc = refuse_proxy(im, network, "network.httpProxyPort")) < 0 ||
	    (rc = refuse_proxy(im, network, "network.socksProxyPort")) < 0 ||
	    (rc = import_put(im, "network", KEY_NETWORK, "off")) < 0 ||
	    (rc = import_domains(im, json_object_get(network, "allowedDomains"),
				 json_object_get(network, "deniedDomains"))) < 0 ||
	    (rc = read_sockets(im, network)) < 0)
		return rc;
	/* The proxy is reached on the sandbox's own loopback, there as here. */
	if (json_is_true(json_object_get(network, "allowLocalBinding")) ||
	    policy_states(im->policy, KEY_HOSTS))
		return 0;
	return import_put(im, "network.allowLocalBinding", KEY_LOOPBACK, "none");
}

int import_runtime(struct importer *im, json_t *root)
{
	const json_t *stated = json_object_get(root, "mandatoryDenySearchDepth");
	const json_int_t depth = stated ? json_integer_value(stated) : USUAL_DEPTH;
	int rc = import_check_members(im, "", root, top_members);

	if (rc < 0)
		return rc;
	if (depth < 1 || depth > MOST_DEPTH)
		return import_fail(im, "mandatoryDenySearchDepth", "expected 1 to %d", MOST_DEPTH);
	im->policy->origin.search_depth = (int)depth;
	if ((rc = read_filesystem(im, json_object_get(root, "filesystem"))) < 0 ||
	    (rc = read_network(im, json_object_get(root, "network"))) < 0)
		return rc;
	return policy_put(im->policy, KEY_ENV_SET, "SANDBOX_RUNTIME=1", 0, im->err);
}
