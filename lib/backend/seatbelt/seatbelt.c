/*
 * A rule tree as a Seatbelt profile. The last rule that matches wins, so parents come before
 * children. A rule on one operation may outrank a wildcard wherever it stands, so none is ever
 * meant to be undone by a later wildcard. No path appears in the text, where it would need
 * escaping.
 */
#include "backend/seatbelt/seatbelt.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "access/git/guard.h"
#include "access/hosts.h"
#include "util/glob.h"
#include "util/path.h"

#define READ "file-read-data file-read-xattr file-clone file-map-executable process-exec"
#define LOOK "file-read-metadata"
/* A new hard link would give a file a name under other rules. */
#define WRITE "file-write* file-link"
#define MOVE "file-write-unlink file-write-create"

/* "(deny default)" leaves out the operations of the second rule. */
static const char opening[] =
	"(version 1)\n"
	"(deny default)\n"
	"(deny process-info* file-clone file-link file-map-executable iokit-get-properties "
	"nvram*)\n"
	"(allow process-fork)\n"
	"(allow signal (target same-sandbox))\n"
	"(allow process-info* (target same-sandbox))\n"
	"(allow sysctl-read (sysctl-name-prefix \"hw.\") (sysctl-name-prefix \"kern.os\")\n"
	"  (sysctl-name \"kern.argmax\" \"kern.hostname\" \"kern.maxfiles\"\n"
	"    \"kern.maxfilesperproc\" \"kern.maxproc\" \"kern.maxprocperuid\" \"kern.ngroups\"\n"
	"    \"kern.secure_kernel\" \"kern.usrstack64\" \"kern.version\"\n"
	"    \"machdep.cpu.brand_string\" \"sysctl.proc_cputype\" \"sysctl.proc_translated\"\n"
	"    \"vm.loadavg\"))\n"
	/* Java's way of asking which CPU it has. */
	"(allow sysctl-write (sysctl-name \"kern.grade_cputype\"))\n"
	"(allow ipc-posix-sem ipc-posix-shm pseudo-tty)\n"
	"(allow mach-lookup (global-name \"com.apple.system.opendirectoryd.libinfo\"\n"
	"  \"com.apple.cfprefsd.agent\" \"com.apple.cfprefsd.daemon\")\n"
	"  (local-name \"com.apple.cfprefsd.agent\"))\n"
	/* Any other domain could show what the path rules hide. */
	"(allow user-preference-read (preference-domain \"kCFPreferencesAnyApplication\"))\n"
	"(allow system-socket (socket-domain AF_UNIX))\n"
	"(allow " LOOK ")\n";

static const char online[] =
	"(allow network-outbound (remote ip \"*:*\"))\n"
	"(allow network-bind network-inbound (local ip \"*:*\"))\n"
	"(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))\n"
	"(allow sysctl-read (sysctl-name-prefix \"net.routetable.\"))\n"
	"(allow mach-lookup (global-name \"com.apple.SecurityServer\" \"com.apple.networkd\"\n"
	"  \"com.apple.ocspd\" \"com.apple.trustd.agent\"\n"
	"  \"com.apple.SystemConfiguration.DNSConfiguration\"\n"
	"  \"com.apple.SystemConfiguration.configd\"))\n";

static const char closing[] = "(deny file-write-setugid)\n"
			      /* The clone of a folder would hold its denied files too. */
			      "(deny file-clone (vnode-type DIRECTORY))\n"
			      "(deny file-ioctl (ioctl-command TIOCSTI))\n"
			      /* These commands write through a read-only descriptor. */
			      "(deny system-fcntl (fcntl-command 80 110))\n";

static const char *const verbs[] = {"deny", "allow"};

struct writer {
	const struct rule_tree *tree;
	struct buf *text;
	struct strv *parameters;
	char path[32]; /* the expression for the path that the next rules are about */
};

/* Makes a path, or a regular expression, the subject of the next rules. */
static void about(struct writer *w, const char *path)
{
	size_t number = w->parameters->count;

	snprintf(w->path, sizeof(w->path), "(param \"P%zu\")", number);
	if (!strv_addf(w->parameters, "-DP%zu=%s", number, path))
		w->text->failed = true;
}

static void rule(struct writer *w, bool allowed, const char *operations, const char *filter)
{
	buf_addf(w->text, "(%s %s (%s %s))\n", verbs[allowed], operations, filter, w->path);
}

static void path_rule(struct writer *w, bool allowed, const char *operations, const char *filter,
		      const char *path)
{
	about(w, path);
	rule(w, allowed, operations, filter);
}

/* The literal is what keeps a missing path from being created. */
static void subpath_rule(struct writer *w, bool allowed, const char *operations)
{
	buf_addf(w->text, "(%s %s (literal %s) (subpath %s)%s)\n", verbs[allowed], operations,
		 w->path, w->path, allowed ? "" : " (with errno EACCES)");
}

static void socket_rule(struct writer *w, bool allowed, bool serving, const char *filter)
{
	buf_addf(w->text, "(%s %s unix-socket (%s %s)))\n", verbs[allowed],
		 serving ? "network-bind network-inbound (local" : "network-outbound (remote",
		 filter, w->path);
}

/* realpath(), getcwd() and `mkdir -p` look at each denied folder on the way to an open place. */
static void show_way(struct writer *w, const char *path)
{
	char folder[PATH_MAX];

	snprintf(folder, sizeof(folder), "%s", path);
	while (path_up(folder) && tree_find(w->tree, folder)->denied)
		path_rule(w, true, LOOK, "literal", folder);
}

static void write_node(struct writer *w, const struct node *node)
{
	static const struct node nothing = {0};
	const struct node *parent = node->parent ? node->parent : &nothing;
	bool hides = node->denied != parent->denied;
	/* A denied path gets these rules again, since the default refusal has another errno. */
	bool reads = node->readable != parent->readable || (hides && node->denied);
	bool writes = node->writable != parent->writable || (hides && node->denied);
	bool connects = !node->socket_by != !parent->socket_by;

	if (reads || writes || hides || connects)
		about(w, node->path);
	if (reads)
		subpath_rule(w, node->readable, READ);
	if (writes) {
		subpath_rule(w, node->writable, WRITE);
		socket_rule(w, node->writable, true, "subpath");
	}
	if (connects)
		socket_rule(w, node->socket_by, false, "subpath");
	if (hides)
		subpath_rule(w, !node->denied, LOOK);
	/* Listing a folder looks at each entry. A denied program may be a link, and stays shut. */
	if (hides && node->denied && node->read_by->source != FROM_COMMANDS)
		rule(w, true, LOOK, "literal");
	/* A name belongs to its folder, and a link left in its place could widen the next run. */
	if (writes && node->writable)
		rule(w, false, "file-write-unlink", "literal");
	if ((node->exists && !node->denied) ||
	    (writes && node->writable && node->write_by->source == FROM_CACHE))
		show_way(w, node->path);
}

static void write_patterns(struct writer *w)
{
	for (size_t i = 0; i < w->tree->pattern_count; i++) {
		const struct pattern *pattern = &w->tree->patterns[i];
		AUTO_BUF regex = {0};

		glob_to_regex(pattern->glob, &regex);
		w->text->failed |= regex.failed;
		about(w, buf_text(&regex));
		buf_addf(w->text, "(deny %s" WRITE " (regex %s) (with errno EACCES))\n",
			 pattern->rule->kind == RULE_DENY ? READ " " : "", w->path);
		socket_rule(w, false, true, "regex");
		if (pattern->rule->kind == RULE_DENY)
			socket_rule(w, false, false, "regex");
	}
}

static bool guards_hooks(const struct node *node)
{
	for (const struct node *at = node; at; at = at->parent)
		if (git_guard_is_lifted_at(at))
			return false;
	return node && node->writable && !node->tmp && node->write_by->source != FROM_CACHE;
}

static void write_hooks(struct writer *w)
{
	const struct node *end = w->tree->nodes + w->tree->count;
	AUTO_BUF regex = {0};

	for (const struct node *node = w->tree->nodes; node < end; node++) {
		if (!guards_hooks(node) || guards_hooks(node->parent))
			continue;
		if (!regex.length)
			git_guard_hooks_regex(w->tree, &regex);
		about(w, buf_text(&regex));
		buf_addf(w->text,
			 "(deny file-write-create file-write-data file-write-mode file-link\n"
			 "  (require-all (regex %s)",
			 w->path);
		about(w, node->path);
		buf_addf(w->text, " (subpath %s)", w->path);
		for (const struct node *in = node; in < end && path_within(in->path, node->path);
		     in++) {
			if (!git_guard_is_lifted_at(in))
				continue;
			about(w, in->path);
			buf_addf(w->text, " (require-not (subpath %s))", w->path);
		}
		buf_addf(w->text, ") (with errno EACCES))\n");
	}
	w->text->failed |= regex.failed;
}

/* Whether the folders above must keep their names, for a rule that goes by name to hold. */
static bool needs_pins(const struct node *node)
{
	const struct rule *deny = node->rules[RULE_DENY];
	/* Projects gain these folders as a matter of course, and a pinned one could not be made. */
	const bool in_settings = strstr(node->path, "/.github/") || strstr(node->path, "/.vscode/");

	/* A pinned folder cannot be made either, which `:secrets` must not do to ~/.config. */
	return !node->writable && (node->exists || rule_is_plain(node->rules[RULE_PROTECT]) ||
				   (node->rules[RULE_GUARD] && !in_settings) ||
				   (rule_is_plain(deny) && deny->source != FROM_SECRETS));
}

/* Pins the writable folders above path, except those above `done`, which have their pins. */
static void pin_folders(struct writer *w, const char *path, const char *done)
{
	char folder[PATH_MAX];

	snprintf(folder, sizeof(folder), "%s", path);
	while (path_up(folder) && !(done && path_within(done, folder)))
		if (tree_find(w->tree, folder)->writable)
			path_rule(w, false, MOVE, "literal", folder);
}

static void write_pins(struct writer *w)
{
	const struct rule_tree *tree = w->tree;
	const char *done = NULL;

	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
		if (!needs_pins(node))
			continue;
		pin_folders(w, node->path, done);
		done = node->path;
	}
	for (const char *const *link = strv_items(&tree->links); *link; link++) {
		if (tree_movable(tree, *link))
			path_rule(w, false, MOVE, "literal", *link);
		pin_folders(w, *link, NULL);
	}
}

static void open_device(struct writer *w, const char *name, const char *filter)
{
	char path[32];

	snprintf(path, sizeof(path), "/dev/%s", name);
	if (!tree_overrides_private(tree_find(w->tree, path)))
		path_rule(w, true, LOOK " file-read-data file-write-data file-ioctl", filter, path);
}

static void write_devices(struct writer *w)
{
	for (const char *const *name = rule_devices; *name; name++)
		open_device(w, *name, "literal");
	open_device(w, "ptmx", "literal");
	/* Opening a file in /dev/fd only duplicates a descriptor. */
	open_device(w, "fd", "subpath");
	/* Terminals may be opened only if made inside, and one that was passed in may be set up. */
	path_rule(w, true, "file-ioctl", "regex", "^/dev/ttys[0-9]+$");
	rule(w, false, "file-read-data file-write-data", "regex");
	buf_addf(w->text,
		 "(allow file-read-data file-write-data file-write-mode file-write-owner\n"
		 "  (require-all (regex %s) (extension \"com.apple.sandbox.pty\")))\n",
		 w->path);
}

bool seatbelt_profile(const struct sandbox_plan *plan, const struct rule_tree *tree,
		      struct buf *text, struct strv *parameters)
{
	static const char allow_port[] = "(allow network-outbound (remote tcp \"localhost:%u\"))\n";
	struct writer w = {.tree = tree, .text = text, .parameters = parameters};
	struct destination entry;

	buf_addf(text, "%s", opening);
	/* A reaper lists its command's processes from inside. That call has no target. */
	if (plan_is_live(plan))
		buf_addf(text, "(allow process-info-listpids)\n");
	for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++)
		write_node(&w, node);
	write_patterns(&w);
	if (git_guard_is_on(&plan->access))
		write_hooks(&w);
	write_pins(&w);
	write_devices(&w);
	/* dyld opens the root folder before any program can start. */
	path_rule(&w, true, "file-read-data", "literal", "/");
	path_rule(&w, true, LOOK " " READ, "literal", plan->helper);
	if (plan->network) {
		buf_addf(text, "%s", online);
		/* Every name is looked up through this socket. */
		about(&w, "/private/var/run/mDNSResponder");
		socket_rule(&w, true, false, "subpath");
	}
	if (plan->proxy)
		buf_addf(text, allow_port, (unsigned int)plan->proxy_port);
	for (const char *const *host = strv_items(&plan->hosts); plan->proxy && *host; host++)
		if (destination_parse(*host, &entry) && entry.port &&
		    destination_is_loopback(&entry))
			buf_addf(text, allow_port, entry.port);
	buf_addf(text, "%s", closing);
	return !text->failed;
}

bool seatbelt_command(const struct sandbox_plan *plan, const struct command_plan *command,
		      const struct rule_tree *tree, struct strv *argv, struct strv *env)
{
	/*
	 * sandbox-exec would obey the command's variables, and macOS would strip DYLD_* from them.
	 * So the variables stay wrapped, for the helper to restore inside along with arg0.
	 */
	const struct sandbox_plan rest = {.is_probe = plan->is_probe,
					  .lifetime = plan->lifetime,
					  .file_size = plan->file_size,
					  .open_files = plan->open_files,
					  .implied = plan->implied};
	const struct command_plan only_command = {.arg = command->arg,
						  .arg0 = command->arg0,
						  .env = command->env,
						  .cwd = command->cwd,
						  .passed = command->passed};
	AUTO_STRV parameters = {0};
	AUTO_BUF profile = {0};

	return seatbelt_profile(plan, tree, &profile, &parameters) &&
	       strv_add_all(argv, WORDS(SEATBELT_PROGRAM, "-p", profile.data)) &&
	       strv_add_all(argv, strv_items(&parameters)) &&
	       strv_add_all(argv, WORDS("--", plan->helper, SEATBELT_INSIDE_OPTION)) &&
	       plan_export(&rest, &only_command, argv, env);
}
