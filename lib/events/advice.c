#include "events/advice.h"

#include "access/builtin.h"
#include "access/git/guard.h"
#include "access/hosts.h"
#include "access/tmp.h"
#include "util/array.h"
#include "util/ascii.h"
#include "util/path.h"

#define RUN_OUTSIDE ", so the command could leave code that runs outside the sandbox."

const char advice_unchecked[] = "What this opens could not be checked.";

/* The first pattern that matches a grant counts. */
static const struct {
	const char *const *patterns;
	const char *advice;
} by_pattern[] = {
	{WORDS("network=on"), "This opens every host, and the servers on this machine too."},
	{WORDS("expose=:secrets"), "This lets the command read every key, token and password."},
	{WORDS("expose=*"), "This place is for credentials, which the command could then read."},
	{WORDS("write=:autorun"), "This lifts the protection of every file that shells, editors "
				  "and agents run unasked" RUN_OUTSIDE},
	{WORDS("git=write"), "This opens git's hooks and configuration" RUN_OUTSIDE},
	{WORDS("hard_links=shared"), "This lets the command change any file outside that has a "
				     "second name in a writable path."},
	{WORDS("tmp=shared"), "This lets the command change every program's temporary files."},
	{WORDS("unix_sockets=*agent*", "unix_sockets=*/S.keyboxd", "unix_sockets=*/keyring/*"),
	 "This socket may let the command sign and log in with your keys."},
	{WORDS("unix_sockets=*/tmux-*", "unix_sockets=*/screen/*", "unix_sockets=*/.X11-unix/*",
	       "unix_sockets=*/wayland-*", "unix_sockets=*/sway-ipc*", "unix_sockets=*/i3/*",
	       "unix_sockets=*/hypr/*", "unix_sockets=*kitty*", "unix_sockets=*zellij*",
	       "unix_sockets=*nvim*", "unix_sockets=*emacs*", "unix_sockets=*vscode*",
	       "unix_sockets=*dbus*", "unix_sockets=*systemd*", "unix_sockets=*docker*",
	       "unix_sockets=*buildkit*", "unix_sockets=*libvirt*", "unix_sockets=*/lxd/*",
	       "unix_sockets=*/incus/*", "unix_sockets=*snapd*", "unix_sockets=*/.ssh/*"),
	 "Through this socket the command could have programs run outside the sandbox."},
};

static const char *advise_on_host(const char *host)
{
	struct destination to;

	return destination_parse(host, &to) && destination_is_loopback(&to)
		       ? "This is a server on this machine, which may trust whoever connects and "
			 "acts outside the sandbox."
		       : NULL;
}

/* A built-in rule below the path stays in force, so only one at or above it counts. */
static const char *advise_on_write(const struct rule_tree *tree, const char *value)
{
	AUTO_STRV autorun = {0};
	AUTO_STRV programs = {0};
	char path[PATH_MAX];

	if (!path_join_into(path, "/", value) ||
	    !builtin_places(tree, builtin_autorun, NULL, &autorun, NULL) ||
	    !builtin_places(tree, builtin_programs, NULL, &programs, NULL))
		return advice_unchecked;
	if (path[1] && path[strlen(path) - 1] == '/')
		path[strlen(path) - 1] = '\0';
	const struct node *node = tree_find(tree, path);

	if (node->guarded_by || paths_closest(&autorun, path) ||
	    (!tree->plan->autorun && paths_any_within(&autorun, path)))
		return "Other programs run or obey this unasked" RUN_OUTSIDE;
	if (node->hidden_by)
		return "This place is for credentials, which the command could then read and "
		       "replace.";
	if (git_guard_is_dot_git(path_last(path)) || git_guard_is_in_git_folder(tree, path) ||
	    (node->stated.writable && !tmp_root(tree, path)))
		return "Git takes hooks or settings from here" RUN_OUTSIDE;
	if (paths_closest(&programs, path) || paths_any_within(&programs, path))
		return "Programs are found here, through PATH or at start-up" RUN_OUTSIDE;
	return NULL;
}

const char *grant_advice(const struct rule_tree *tree, const char *grant)
{
	if (!grant)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(by_pattern); i++)
		if (strings_match(by_pattern[i].patterns, grant, 0))
			return by_pattern[i].advice;
	if (string_starts(grant, "hosts="))
		return advise_on_host(grant + strlen("hosts="));
	return string_starts(grant, "write=") ? advise_on_write(tree, grant + strlen("write="))
					      : NULL;
}
