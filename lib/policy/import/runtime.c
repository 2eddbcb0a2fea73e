/* Importing the settings of sandbox-runtime. */
#include <stdlib.h>

#include "policy/import/import.h"

enum {
	USUAL_DEPTH = 3,
	MOST_DEPTH = 10
};

/* A member that is listed here and never read only tunes sandbox-runtime, or loosens it. */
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

/* In sandbox-runtime a**b spans folders, [!a] is no negation, [^a] matches "/", \ is a letter. */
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

static int read_path(struct document *doc, const char *field, enum key key, const char *entry)
{
	const size_t length = strlen(entry);
	/* That ending says "and all below", as each of our rules does. */
	const bool covers_below = length >= 3 && strcmp(entry + length - 3, "/**") == 0;
	AUTO_BUF path = {0};

	buf_add(&path, entry, covers_below ? length - 2 : length);
	if (path.failed)
		return error_nomem(doc->err);
	const bool is_pattern = strpbrk(buf_text(&path), "*?[");
	if (is_pattern && key == KEY_PROTECT)
		return import_fail(doc, field,
				   "\"%.100s\": libsbx imports no pattern here; list the paths, or "
				   "move the pattern to denyRead",
				   entry);
	if (is_pattern && key == KEY_DENY && !matches_as_ours(path.data))
		return import_fail(doc, field,
				   "\"%.100s\": libsbx would match other files; use ** only as a "
				   "whole name, and no backslash or negated set",
				   entry);
	if (is_pattern && key != KEY_DENY)
		TRY(import_warn(doc, field, "a pattern here grants only the path that it spells"));
	return import_put_path(doc, field, key, buf_text(&path));
}

static int read_paths(struct document *doc, const char *field, enum key key)
{
	for (size_t i = 0; import_entry(doc, field, i); i++)
		TRY(read_path(doc, field, key, import_entry(doc, field, i)));
	return 0;
}

static int read_filesystem(struct document *doc)
{
	TRY(import_check_members(doc, "filesystem", filesystem_members));
	TRY(import_put(doc, "filesystem", KEY_MODE, "read-only"));
	TRY(read_paths(doc, "filesystem.denyRead", KEY_DENY));
	if (policy_states(doc->policy, KEY_DENY) && import_entry(doc, "filesystem.allowRead", 0)) {
		/* Once `read` is set, it has to name all that is readable. */
		TRY(import_put(doc, "filesystem.allowRead", KEY_READ, "/"));
		TRY(read_paths(doc, "filesystem.allowRead", KEY_READ));
	}
	TRY(read_paths(doc, "filesystem.allowWrite", KEY_WRITE));
	TRY(read_paths(doc, "filesystem.denyWrite", KEY_PROTECT));
#ifdef __linux__
	/* Elsewhere no back end enforces git: commit, so all of .git stays read-only. */
	if (policy_states(doc->policy, KEY_WRITE))
		TRY(import_put(doc, "filesystem.allowWrite", KEY_GIT, "commit"));
#endif
	if (!import_is_true(doc, "filesystem.allowGitConfig"))
		return 0;
	return import_warn(doc, "filesystem.allowGitConfig",
			   "not granted, since git's configuration can run programs as a hook can");
}

static int read_sockets(struct document *doc)
{
	if (import_is_true(doc, "network.allowAllUnixSockets"))
		return import_put(doc, "network.allowAllUnixSockets", KEY_UNIX_SOCKETS, "/");
#ifdef __linux__
	/* sandbox-runtime ignores the list here, so a file may name an engine's socket unawares. */
	if (import_entry(doc, "network.allowUnixSockets", 0))
		return import_warn(doc, "network.allowUnixSockets",
				   "not granted, as by sandbox-runtime on Linux; set unix_sockets");
#endif
	return read_paths(doc, "network.allowUnixSockets", KEY_UNIX_SOCKETS);
}

static int read_network(struct document *doc)
{
	const char *const *ports = WORDS("network.httpProxyPort", "network.socksProxyPort");

	TRY(import_check_members(doc, "network", network_members));
	for (const char *const *field = ports; *field; field++)
		if (import_find(doc, *field))
			return import_fail(doc, *field,
					   "libsbx cannot leave the filtering to another proxy");
	TRY(import_put(doc, "network", KEY_NETWORK, "off"));
	TRY(import_domains(doc));
	TRY(read_sockets(doc));
	/* In both sandboxes, the proxy is reached on the sandbox's own loopback. */
	if (import_is_true(doc, "network.allowLocalBinding") ||
	    policy_states(doc->policy, KEY_HOSTS))
		return 0;
	return import_put(doc, "network.allowLocalBinding", KEY_LOOPBACK, "none");
}

int import_runtime(struct document *doc)
{
	const char *stated = node_text(import_find(doc, "mandatoryDenySearchDepth"));
	const long depth = stated ? strtol(stated, NULL, 10) : USUAL_DEPTH;

	TRY(import_check_members(doc, NULL, top_members));
	if (depth < 1 || depth > MOST_DEPTH)
		return import_fail(doc, "mandatoryDenySearchDepth", "expected 1 to %d", MOST_DEPTH);
	doc->policy->origin.search_depth = (int)depth;
	TRY(read_filesystem(doc));
	TRY(read_network(doc));
	return policy_put(doc->policy, KEY_ENV_SET, "SANDBOX_RUNTIME=1", 0, doc->err);
}
