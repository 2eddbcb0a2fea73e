/* sbx_explain(): a policy in plain words. It never gives a variable's value. */
#include <inttypes.h>
#include <stdio.h>

#include "api/check.h"
#include "api/explain.h"
#include "policy/import/import.h"
#include "util/path.h"

/* A name must not be able to start a line of its own. */
void explain_put_name(struct buf *out, const char *name)
{
	for (; *name; name++)
		if ((unsigned char)*name < ' ' || *name == 0x7f)
			buf_addf(out, "\\x%02x", (unsigned int)*name);
		else
			buf_add(out, name, 1);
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

/* Says nothing of an empty list. */
static void put_list(struct buf *out, const sbx_policy *policy, enum key key, const char *lead)
{
	const struct setting *setting = &policy->settings[key];

	for (size_t i = 0; i < setting->count; i++) {
		buf_addf(out, i ? ", " : "- %s: ", lead);
		explain_put_name(out, spell_set(setting->values[i].text));
	}
	if (setting->count)
		buf_addf(out, "\n");
}

static void put_line(struct buf *out, const char *sentence)
{
	buf_addf(out, "- %s\n", sentence);
}

/* For a list that restricts. gives is the set of guarantees that hold here. */
static void put_rules(struct buf *out, const sbx_policy *policy, int64_t gives, enum key key,
		      const char *lead)
{
	char unenforced[64];

	snprintf(unenforced, sizeof(unenforced), "Stated under %s, but not enforced here",
		 key_table[key].name);
	put_list(out, policy, key, policy_key_guarantees(policy, key) & ~gives ? unenforced : lead);
}

static void explain_reading(struct buf *out, const sbx_policy *policy, int64_t gives,
			    bool contained)
{
	if (contained)
		put_line(out, "Commands run in a container. Of this machine's files you can read "
			      "only the workspace and the paths that are opened below.");
	else if (policy_states(policy, KEY_READ) && gives & BIT(GUARANTEE_READ))
		put_line(out, "You can read only the writable paths and those listed as readable.");
	else
		put_line(out, "You can read any file that no rule here closes.");
	put_rules(out, policy, gives, KEY_READ, "Readable");
	put_list(out, policy, KEY_EXPOSE, "Secrets that can be read after all");
}

static void put_shared_tmp(struct buf *out, const struct sandbox_plan *plan)
{
	const char *said = NULL;
	struct rule rule;

	for (size_t i = 0; i < plan->access.rule.count; i++)
		if (rule_parse(plan->access.rule.items[i], &rule) && rule.source == FROM_TMP &&
		    !(said && path_within(rule.path, said))) {
			buf_addf(out, " and ");
			explain_put_name(out, rule.path);
			said = rule.path;
		}
}

static void put_imported_names(struct buf *out, enum format format)
{
	const char *const *names = import_read_only_names(format);

	buf_addf(out, "- Read-only at the top of each writable folder%s",
		 format == FORMAT_RUNTIME ? ", and where they exist in the workspace" : "");
	for (size_t i = 0; names[i]; i++)
		buf_addf(out, "%s %s", i ? "," : ":", names[i]);
	buf_addf(out, "\n");
}

static void put_mounts(struct buf *out, const sbx_policy *policy, int64_t tmp)
{
	if (tmp == TMP_PRIVATE)
		put_line(out,
			 "Each command gets an empty /tmp of its own, which is gone after it.");
	put_list(out, policy, KEY_TMPFS, "Empty and writable for each command, and gone after it");
	for (size_t i = 0; i < policy->settings[KEY_MOUNTS].count; i++) {
		struct mount_value mount;

		key_split_mount(policy->settings[KEY_MOUNTS].values[i].text, &mount);
		buf_addf(out, "- Commands see ");
		explain_put_name(out, mount.source);
		buf_addf(out, " at ");
		explain_put_name(out, mount.target);
		buf_addf(out, ", %s.\n", mount.writable ? "writable" : "read-only");
	}
}

static void explain_writing(struct buf *out, const sbx_policy *policy,
			    const struct sandbox_plan *plan, const struct selection *selection)
{
	const bool contained = selection->backend == SBX_BACKEND_DOCKER;
	const bool has_broker = selection->features->broker;
	const int64_t gives = selection->gives;
	bool workspace = policy_number(policy, KEY_MODE) == MODE_WORKSPACE_WRITE;
	bool listed = policy->settings[KEY_WRITE].count;
	int64_t tmp = policy_number(policy, KEY_TMP), git = policy_number(policy, KEY_GIT);

	if (workspace && contained && !policy_states(policy, KEY_TMP))
		tmp = TMP_PRIVATE;
	if (workspace) {
		buf_addf(out, "- You can write in the workspace");
		if (tmp == TMP_OWN && !has_broker)
			buf_addf(out, " and the folder that TMPDIR names");
		else if (tmp == TMP_OWN || tmp == TMP_SHARED)
			put_shared_tmp(out, plan);
		buf_addf(out, ".\n");
		if (tmp == TMP_OWN && has_broker)
			put_line(out, "In a temporary folder you can change only what was made "
				      "from this workspace.");
	} else if (!listed && gives & BIT(GUARANTEE_WRITE)) {
		put_line(out, "The workspace is not writable.");
	}
	put_list(out, policy, KEY_WRITE, workspace ? "You can also write in" : "You can write in");
	if (backend_enforces(selection->backend, KEY_CACHES) &&
	    policy_caches(policy) != CACHES_NONE)
		put_line(out, policy_caches(policy) == CACHES_SHARED
				      ? "You can write in the caches of tools."
				      : "The caches of tools are writable where variables such as "
					"XDG_CACHE_HOME lead, and are kept for this workspace.");
	if (gives & BIT(GUARANTEE_MOUNTS))
		put_mounts(out, policy, tmp);
	if (gives & BIT(GUARANTEE_WRITE))
		put_line(out, "You cannot write anywhere else.");
	if (!(workspace || listed) || !(gives & BIT(GUARANTEE_PROTECT)))
		return;
	if (git == GIT_READ_ONLY)
		put_line(out, ".git is read-only: you can look at history and changes, but cannot "
			      "stage, commit or switch branches.");
	else if (git == GIT_COMMIT)
		put_line(out,
			 "You can commit, rebase and set up remotes, but cannot give git a hook, "
			 "or a setting or rebase step that runs a program.");
	if (policy->origin.format != FORMAT_OURS)
		put_imported_names(out, policy->origin.format);
}

static void explain_network(struct buf *out, const sbx_policy *policy, int64_t gives)
{
	const bool held = gives & BIT(GUARANTEE_NETWORK);
	const bool listed = policy->settings[KEY_HOSTS].count;
	/* The host has declared that the sandbox around it sees to this. */
	const bool declared = policy_number(policy, KEY_MODE) == MODE_EXTERNAL &&
			      !policy_number(policy, KEY_NETWORK);

	if (!held && !declared)
		put_line(out, "The network is on.");
	else if (!held || !listed)
		put_line(out, "The network is off: nothing can be downloaded or sent.");
	put_rules(out, policy, gives, KEY_HOSTS,
		  "The network is off, except for these hosts, through the proxy that is "
		  "set in the environment");
	if (held && policy_number(policy, KEY_LOOPBACK) == LOOPBACK_NONE)
		put_line(out, "Not even localhost works.");
	else if (held)
		buf_addf(out,
			 "- Servers that run outside the command are out of reach%s, even on "
			 "localhost.\n",
			 listed ? " unless listed" : "");
	if (!check_confines(policy))
		return;
	put_list(out, policy, KEY_UNIX_SOCKETS, "Sockets that can be reached");
	put_list(out, policy, KEY_DEVICES, "Devices that can be used");
}

static void put_amount(struct buf *out, const char *lead, int64_t amount, int64_t scale,
		       const char *unit)
{
	if (!amount)
		return;
	/* Not %g, whose decimal point follows the host's locale. */
	buf_addf(out, "- Limit on %s: %" PRId64, lead, amount / scale);
	for (int64_t rest = amount % scale, digits = 0; rest; rest = rest * 10 % scale)
		buf_addf(out, "%s%" PRId64, digits++ ? "" : ".", rest * 10 / scale);
	buf_addf(out, "%s\n", unit);
}

static void put_size(struct buf *out, const char *lead, int64_t bytes)
{
	static const char *const units[] = {" bytes", " KiB", " MiB", " GiB", NULL};
	size_t unit = 0;

	for (; units[unit + 1] && bytes % 1024 == 0; unit++)
		bytes /= 1024;
	put_amount(out, lead, bytes, 1, units[unit]);
}

static void explain_limits(struct buf *out, const sbx_policy *policy, int64_t gives)
{
	struct sandbox_plan limits = {0};

	policy_compile_limits(policy, ~gives, &limits);
	put_amount(out, "each command's running time", limits.max_timeout_ms, 1000, " s");
	put_amount(out, "CPU time", limits.cpu_time_ms, 1000, " s");
	put_amount(out, "CPUs", limits.millicpus, 1000, "");
	put_size(out, "memory", limits.memory);
	put_size(out, "the size of a file", limits.file_size);
	put_amount(out, "processes", limits.processes, 1, "");
	put_amount(out, "open files", limits.open_files, 1, "");
}

static void explain_variables(struct buf *out, const sbx_manager *manager, bool contained)
{
	static const char *const sentences[] = {
		[INHERIT_ALL] = ("Environment variables that look like secrets are removed, and so "
				 "are credentials in their values."),
		[INHERIT_CORE] = "Only the basic environment variables are passed on.",
		[INHERIT_NONE] = "Environment variables are not passed on.",
	};
	const sbx_policy *policy = manager->policy;
	const struct strv *dropped = &manager->env_dropped;
	bool bare = contained && !policy_states(policy, KEY_ENV_INHERIT);

	put_line(out, sentences[bare ? INHERIT_NONE : policy_number(policy, KEY_ENV_INHERIT)]);
	for (size_t i = 0; !bare && i < dropped->count; i++) {
		buf_addf(out, i ? ", " : "- Variables whose secrets are withheld here: ");
		explain_put_name(out, dropped->items[i]);
		if (i + 1 == dropped->count)
			buf_addf(out, "\n");
	}
	put_list(out, policy, KEY_ENV_DROP, "Variables that are removed");
	put_list(out, policy, KEY_ENV_KEEP, "Variables that are kept");
}

static void explain_gaps(struct buf *out, int64_t gaps)
{
	const char *lead = "- Not enforced here: ";

	for (int i = 0; i < GUARANTEE_COUNT; i++)
		if (gaps & BIT(i)) {
			buf_addf(out, "%s%s", lead, guarantee_names[i]);
			lead = ", ";
		}
	if (gaps)
		buf_addf(out, "\n");
}

static int explain(struct buf *out, const sbx_manager *manager, const struct selection *selection,
		   sbx_error **err)
{
	const sbx_policy *policy = manager->policy;
	const bool contained = selection->backend == SBX_BACKEND_DOCKER;
	const int64_t gives = selection->gives;
	int rc = 0;

	if (check_confines(policy)) {
		explain_reading(out, policy, gives, contained);
		explain_writing(out, policy, &manager->plan, selection);
		rc = explain_builtin(out, manager, selection, err);
	} else if (policy_number(policy, KEY_MODE) == MODE_EXTERNAL) {
		put_line(out, "Another sandbox, with rules of its own, confines your commands.");
	} else {
		put_line(out, "Commands are not confined.");
	}
	put_rules(out, policy, gives, KEY_PROTECT, "Read-only, even inside a writable path");
	put_rules(out, policy, gives, KEY_DENY, "Neither readable nor writable");
	if (policy->origin.format == FORMAT_RUNTIME && policy_states(policy, KEY_READ) &&
	    policy_states(policy, KEY_DENY))
		put_line(out, "A readable path that lies inside such a folder is an exception.");
	explain_network(out, policy, gives);
	put_rules(out, policy, gives, KEY_COMMANDS_DENY, "Programs that you may not run");
	if (gives & BIT(GUARANTEE_CLEANUP))
		put_line(out, "Whatever a command leaves running in the background ends with it.");
	explain_limits(out, policy, gives);
	explain_variables(out, manager, contained);
	explain_gaps(out, selection->waived | selection->skipped);
	return rc;
}

SBX_EXPORT int sbx_explain(sbx_manager *manager, char **text, sbx_error **err)
{
	struct selection selection;
	struct buf out = {0};
	int rc;

	REQUIRE(manager);
	REQUIRE(text);
	if ((rc = select_backend(manager, NULL, false, &selection, err)) < 0)
		return rc;
	buf_addf(&out, "You work under a sandbox policy. The workspace is ");
	explain_put_name(&out, manager->host.workspace);
	buf_addf(&out, ", and relative paths below start there.\n");
	rc = explain(&out, manager, &selection, err);
	buf_addf(&out, "If a rule blocks something that the task needs, do not work around it: "
		       "say what you need, and why.\n");
	if (rc < 0 || out.failed) {
		buf_clear(&out);
		return rc < 0 ? rc : error_nomem(err);
	}
	*text = out.data;
	return 0;
}
