/* sbx_explain(): a policy in plain words. It never gives a variable's value. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "api/prepare.h"
#include "policy/import/import.h"
#include "util/path.h"

struct explainer {
	struct buf out; /* its last line is not ended yet */
	const sbx_manager *manager;
	const sbx_policy *policy;
	struct selection selection;
	struct sandbox_plan plan;
	struct rule_tree tree;
};

/* A name must not be able to start a line of its own. */
static void put_name(struct explainer *e, const char *name)
{
	for (; *name; name++)
		if ((unsigned char)*name < ' ' || *name == 0x7f)
			buf_addf(&e->out, "\\x%02x", (unsigned int)*name);
		else
			buf_add(&e->out, name, 1);
}

static const char *spell_set(const char *value)
{
	if (strcmp(value, ":system") == 0)
		return "the system's programs and libraries";
	if (strcmp(value, ":secrets") == 0)
		return "the usual credential files (such as ~/.ssh and ~/.aws)";
	if (strcmp(value, ":autorun") == 0)
		return "the files that other programs run unasked";
	return strcmp(value, ":gpu") == 0 ? "the GPUs" : value;
}

static bool gives(const struct explainer *e, enum guarantee guarantee)
{
	return e->selection.gives & BIT(guarantee);
}

static void put_line(struct explainer *e, const char *sentence)
{
	buf_addf(&e->out, "\n- %s", sentence);
}

/* The first item starts a line with lead, so nothing is said of an empty list. */
static void put_item(struct explainer *e, size_t index, const char *lead, const char *name)
{
	buf_addf(&e->out, index ? ", " : "\n- %s: ", lead);
	put_name(e, name);
}

static void put_list(struct explainer *e, enum key key, const char *lead)
{
	for (size_t i = 0; i < e->policy->settings[key].count; i++)
		put_item(e, i, lead, spell_set(e->policy->settings[key].values[i].text));
}

/* For a list that restricts, and so rests on guarantees. */
static void put_rules(struct explainer *e, enum key key, const char *lead)
{
	char unenforced[64];

	snprintf(unenforced, sizeof(unenforced), "Stated under %s, but not enforced here",
		 key_table[key].name);
	put_list(e, key,
		 policy_key_guarantees(e->policy, key) & ~e->selection.gives ? unenforced : lead);
}

static void explain_reading(struct explainer *e)
{
	if (backend_is_container(e->plan.backend))
		put_line(e, "Commands run in a container. Of this machine's files you can read "
			    "only the workspace and the paths that are opened below.");
	else if (policy_states(e->policy, KEY_READ) && gives(e, GUARANTEE_READ))
		put_line(e, "You can read only the writable paths and those listed as readable.");
	else
		put_line(e, "You can read any file that no rule here closes.");
	put_rules(e, KEY_READ, "Readable");
	put_list(e, KEY_EXPOSE, "Secrets that can be read after all");
}

static void put_shared_tmp(struct explainer *e)
{
	const struct strv *rules = &e->manager->plan.access.rule;
	const char *said = NULL;
	struct rule rule;

	for (size_t i = 0; i < rules->count; i++)
		if (rule_parse(rules->items[i], &rule) && rule.source == FROM_TMP &&
		    !(said && path_within(rule.path, said))) {
			buf_addf(&e->out, " and ");
			put_name(e, rule.path);
			said = rule.path;
		}
}

static void put_mounts(struct explainer *e, int64_t tmp)
{
	const struct setting *mounts = &e->policy->settings[KEY_MOUNTS];

	if (tmp == TMP_PRIVATE)
		put_line(e, "Each command gets an empty /tmp of its own, which is gone after it.");
	put_list(e, KEY_TMPFS, "Empty and writable for each command, and gone after it");
	for (size_t i = 0; i < mounts->count; i++) {
		struct mount_value mount;

		key_split_mount(mounts->values[i].text, &mount);
		put_line(e, "Commands see ");
		put_name(e, mount.source);
		buf_addf(&e->out, " at ");
		put_name(e, mount.target);
		buf_addf(&e->out, ", %s.", mount.writable ? "writable" : "read-only");
	}
}

static void explain_writing(struct explainer *e)
{
	const sbx_policy *policy = e->policy;
	const enum format format = policy->origin.format;
	const bool has_broker = e->plan.access.broker;
	bool workspace = policy_number(policy, KEY_MODE) == MODE_WORKSPACE_WRITE;
	bool listed = policy->settings[KEY_WRITE].count;
	int64_t tmp = policy_number(policy, KEY_TMP), git = policy_number(policy, KEY_GIT);

	if (workspace && backend_is_container(e->plan.backend) && !policy_states(policy, KEY_TMP))
		tmp = TMP_PRIVATE;
	if (workspace) {
		put_line(e, "You can write in the workspace");
		if (tmp == TMP_OWN && !has_broker)
			buf_addf(&e->out, " and the folder that TMPDIR names");
		else if (tmp == TMP_OWN || tmp == TMP_SHARED)
			put_shared_tmp(e);
		buf_addf(&e->out, ".");
		if (tmp == TMP_OWN && has_broker)
			put_line(e, "In a temporary folder you can change only what was made "
				    "from this workspace.");
	} else if (!listed && gives(e, GUARANTEE_WRITE)) {
		put_line(e, "The workspace is not writable.");
	}
	put_list(e, KEY_WRITE, workspace ? "You can also write in" : "You can write in");
	if (backend_enforces(e->selection.backend, KEY_CACHES) &&
	    policy_caches(policy) != CACHES_NONE)
		put_line(e, policy_caches(policy) == CACHES_SHARED
				    ? "You can write in the caches of tools."
				    : "The caches of tools are writable where variables such as "
				      "XDG_CACHE_HOME lead, and are kept for this workspace.");
	if (gives(e, GUARANTEE_MOUNTS))
		put_mounts(e, tmp);
	if (gives(e, GUARANTEE_WRITE))
		put_line(e, "You cannot write anywhere else.");
	if (!(workspace || listed) || !gives(e, GUARANTEE_PROTECT))
		return;
	if (git == GIT_READ_ONLY)
		put_line(e, ".git is read-only: you can look at history and changes, but cannot "
			    "stage, commit or switch branches.");
	else if (git == GIT_COMMIT)
		put_line(e,
			 "You can commit, rebase and set up remotes, but cannot give git a hook, "
			 "or a setting or rebase step that runs a program.");
	for (size_t i = 0; format != FORMAT_OURS && import_read_only_names(format)[i]; i++)
		put_item(e, i,
			 format == FORMAT_RUNTIME ? "Read-only at the top of each writable folder, "
						    "and where they exist in the workspace"
						  : "Read-only at the top of each writable folder",
			 import_read_only_names(format)[i]);
}

static void explain_changes(struct explainer *e)
{
	const int64_t mode = policy_number(e->policy, KEY_CHANGES);

	if (mode == CHANGES_RECORD)
		put_line(e, "What a command changes in files takes effect at once, and is recorded "
			    "so that the user can undo it.");
	else if (mode == CHANGES_STAGE)
		put_line(e,
			 "What a command changes in files is staged: only its own sandbox sees it "
			 "until the user applies it.");
}

static bool is_hidden(const struct node *node)
{
	return rule_hides(node->read_by) && !tree_redacts(node) && node->parent->readable;
}

static bool is_guarded(const struct node *node)
{
	return node->write_by && node->write_by->kind == RULE_GUARD && node->parent->writable;
}

static void put_places(struct explainer *e, bool (*is_meant)(const struct node *node),
		       const char *lead)
{
	const char *workspace = e->tree.workspace, *home = e->plan.access.home;
	size_t count = 0;

	for (size_t i = 1; i < e->tree.count; i++) {
		const char *path = e->tree.nodes[i].path;

		if (!e->tree.nodes[i].exists || !is_meant(&e->tree.nodes[i]))
			continue;
		put_item(e, count++, lead, "");
		if (workspace[1] && path_within(path, workspace)) {
			path += strlen(workspace) + 1;
		} else if (home && home[1] && path_within(path, home)) {
			put_name(e, "~");
			path += strlen(home);
		}
		put_name(e, path);
	}
}

/* The built-in rules, with the files that they cover on this host today. */
static void explain_builtin(struct explainer *e)
{
	const struct access_plan *plan = &e->plan.access;
	const bool guards = gives(e, GUARANTEE_PROTECT) && plan->autorun;

	if (plan->secrets == SECRETS_HIDDEN)
		put_line(e, "Credentials, browser profiles and shell histories are hidden.");
	if (guards)
		put_line(e, "What other programs run unasked is read-only: agents' settings, hooks "
			    "and MCP files, editors' existing tasks and settings, and shell "
			    "start-up files.");
	if (guards && plan->broker && plan->git != GIT_WRITE)
		put_line(e, "No repository outside the temporary folders can be given a hook, "
			    "or a setting that runs a program.");
	put_places(e, is_hidden, "Hidden on this machine");
	put_places(e, tree_redacts,
		   plan->traits & TRAIT_NO_REDACTION ? "Hidden with their settings"
						     : "Shown without their credentials");
	put_places(e, is_guarded, "Read-only because they are run");
}

static void explain_network(struct explainer *e)
{
	const sbx_policy *policy = e->policy;
	const bool held = gives(e, GUARANTEE_NETWORK);
	const bool listed = policy->settings[KEY_HOSTS].count;
	/* The host has declared that the sandbox around it turns the network off. */
	const bool declared = policy_number(policy, KEY_MODE) == MODE_EXTERNAL &&
			      !policy_number(policy, KEY_NETWORK);

	if (!held && !declared)
		put_line(e, "The network is on.");
	else if (!held || !listed)
		put_line(e, "The network is off: nothing can be downloaded or sent.");
	put_rules(e, KEY_HOSTS,
		  "The network is off, except for these hosts, through the proxy that is "
		  "set in the environment");
	if (held)
		put_list(
			e, KEY_CREDENTIALS,
			"These variables hold stand-ins, which work as the real credentials in the "
			"headers of HTTPS requests to the host after the @");
	if (held && policy_number(policy, KEY_LOOPBACK) == LOOPBACK_NONE)
		put_line(e, "Not even localhost works.");
	else if (held)
		buf_addf(&e->out,
			 "\n- Servers that run outside the command are out of reach%s, even on "
			 "localhost.",
			 listed ? " unless listed" : "");
	if (held)
		put_list(e, KEY_PORTS,
			 "The user can reach servers on these ports of localhost (with two "
			 "numbers, the server binds the second)");
	if (!select_confines(policy))
		return;
	put_list(e, KEY_UNIX_SOCKETS, "Sockets that can be reached");
	put_list(e, KEY_DEVICES, "Devices that can be used");
}

static void put_amount(struct explainer *e, const char *lead, int64_t amount, int64_t scale,
		       const char *unit)
{
	if (!amount)
		return;
	/* Not %g, whose decimal point follows the host's locale. */
	buf_addf(&e->out, "\n- Limit on %s: %" PRId64, lead, amount / scale);
	for (int64_t rest = amount % scale, digits = 0; rest; rest = rest * 10 % scale)
		buf_addf(&e->out, "%s%" PRId64, digits++ ? "" : ".", rest * 10 / scale);
	buf_addf(&e->out, "%s", unit);
}

static void put_size(struct explainer *e, const char *lead, int64_t bytes)
{
	static const char *const units[] = {" bytes", " KiB", " MiB", " GiB", NULL};
	size_t unit = 0;

	for (; units[unit + 1] && bytes % 1024 == 0; unit++)
		bytes /= 1024;
	put_amount(e, lead, bytes, 1, units[unit]);
}

static void explain_variables(struct explainer *e)
{
	static const char *const sentences[] = {
		[INHERIT_ALL] = ("Environment variables that look like secrets are removed, and so "
				 "are credentials in their values."),
		[INHERIT_CORE] = "Only the basic environment variables are passed on.",
		[INHERIT_NONE] = "Environment variables are not passed on.",
	};
	const int64_t inherit = policy_number(e->policy, KEY_ENV_INHERIT);
	const struct strv *dropped = &e->manager->env_dropped;
	const bool starts_empty =
		backend_is_container(e->plan.backend) && !policy_states(e->policy, KEY_ENV_INHERIT);

	put_line(e, sentences[starts_empty ? INHERIT_NONE : inherit]);
	for (size_t i = 0; !starts_empty && i < dropped->count; i++)
		put_item(e, i, "Variables whose secrets are withheld here", dropped->items[i]);
	put_list(e, KEY_ENV_DROP, "Variables that are removed");
	put_list(e, KEY_ENV_KEEP, "Variables that are kept");
}

static int explain(struct explainer *e, sbx_error **err)
{
	const sbx_policy *policy = e->policy;

	TRY(prepare_plan(e->manager, &e->selection, &e->plan, NULL, NULL, NULL, err));
	buf_addf(&e->out, "You work under a sandbox policy. The workspace is ");
	put_name(e, e->manager->host.workspace);
	buf_addf(&e->out, ", and relative paths below start there.");
	if (select_confines(policy)) {
		/* The files are listed by the host's paths, and no mount's source need exist. */
		e->plan.access.native_mounts = false;
		TRY(prepare_tree(&e->plan, &e->tree, err));
		explain_reading(e);
		explain_writing(e);
		explain_changes(e);
		explain_builtin(e);
	} else if (policy_number(policy, KEY_MODE) == MODE_EXTERNAL) {
		put_line(e, "Another sandbox, with rules of its own, confines your commands.");
	} else {
		put_line(e, "Commands are not confined.");
	}
	put_rules(e, KEY_PROTECT, "Read-only, even inside a writable path");
	put_rules(e, KEY_DENY, "Neither readable nor writable");
	if (policy->origin.format == FORMAT_RUNTIME && policy_states(policy, KEY_READ) &&
	    policy_states(policy, KEY_DENY))
		put_line(e, "A readable path that lies inside such a folder is an exception.");
	explain_network(e);
	put_rules(e, KEY_COMMANDS_DENY, "Programs that you may not run");
	if (gives(e, GUARANTEE_CLEANUP))
		put_line(e, "Whatever a command leaves running in the background ends with it.");
	put_amount(e, "each command's running time", e->plan.max_timeout_ms, 1000, " s");
	put_amount(e, "CPU time", e->plan.cpu_time_ms, 1000, " s");
	put_amount(e, "CPUs", e->plan.millicpus, 1000, "");
	put_size(e, "memory", e->plan.memory);
	put_size(e, "the size of a file", e->plan.file_size);
	put_amount(e, "processes", e->plan.processes, 1, "");
	put_amount(e, "open files", e->plan.open_files, 1, "");
	explain_variables(e);
	for (size_t i = 0, count = 0; i < GUARANTEE_COUNT; i++)
		if ((e->selection.waived | e->selection.skipped) & BIT(i))
			put_item(e, count++, "Not enforced here", guarantee_names[i]);
	buf_addf(&e->out,
		 "\nIf a rule blocks something that the task needs, do not work around it: "
		 "say what you need, and why.\n");
	return e->out.failed ? error_nomem(err) : 0;
}

SBX_EXPORT int sbx_explain(sbx_manager *manager, char **text, sbx_error **err)
{
	REQUIRE(manager, text);
	struct explainer e = {.manager = manager, .policy = manager->policy};
	TRY(select_backend(manager, NULL, false, &e.selection, err));
	const int rc = explain(&e, err);
	tree_clear(&e.tree);
	plan_clear(&e.plan);
	if (rc < 0)
		buf_clear(&e.out);
	else
		*text = e.out.data;
	return rc;
}
