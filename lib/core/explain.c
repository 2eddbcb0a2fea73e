/* sbx_explain(): a policy in plain words. It probes nothing, and never gives a variable's value. */
#include <inttypes.h>

#include "core/check.h"
#include "policy/import.h"
#include "util/path.h"

/* A name must not be able to start a line of its own. */
static void put_name(struct buf *out, const char *name)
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
	return strcmp(value, ":gpu") == 0 ? "the GPUs" : value;
}

/* Says nothing of an empty list. */
static void put_list(struct buf *out, const sbx_policy *policy, enum key key, const char *lead)
{
	const struct setting *setting = &policy->settings[key];

	for (size_t i = 0; i < setting->count; i++) {
		buf_addf(out, i ? ", " : "- %s: ", lead);
		put_name(out, spell_set(setting->values[i].text));
	}
	if (setting->count)
		buf_addf(out, "\n");
}

static void put_line(struct buf *out, const char *sentence)
{
	buf_addf(out, "- %s\n", sentence);
}

static void explain_reading(struct buf *out, const sbx_policy *policy)
{
	if (policy_names_container(policy))
		put_line(out, "Commands run in a container. Of this machine's files you can read "
			      "only the workspace and the paths that are opened below.");
	else if (policy_states(policy, KEY_READ))
		put_line(out, "You can read only the writable paths and those listed as readable.");
	else
		put_line(out, "You can read any file that no rule here closes.");
	put_list(out, policy, KEY_READ, "Readable");
}

static void put_shared_tmp(struct buf *out, const struct plan *plan)
{
	const char *said = NULL;
	struct rule rule;

	for (size_t i = 0; i < plan->rule.count; i++)
		if (rule_parse(plan->rule.items[i], &rule) && rule.source == FROM_TMP &&
		    !(said && path_within(rule.path, said))) {
			buf_addf(out, " and ");
			put_name(out, rule.path);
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

static void explain_writing(struct buf *out, const sbx_policy *policy, const struct plan *plan)
{
	bool workspace = policy_number(policy, KEY_MODE) == MODE_WORKSPACE_WRITE;
	bool listed = policy->settings[KEY_WRITE].count;
	int64_t tmp = policy_number(policy, KEY_TMP), git = policy_number(policy, KEY_GIT);

	if (workspace && policy_names_container(policy) && !policy_states(policy, KEY_TMP))
		tmp = TMP_PRIVATE;
	if (workspace) {
		buf_addf(out, "- You can write in the workspace");
		if (tmp == TMP_SHARED)
			put_shared_tmp(out, plan);
		buf_addf(out, ".\n");
	} else if (!listed) {
		put_line(out, "The workspace is not writable.");
	}
	put_list(out, policy, KEY_WRITE, workspace ? "You can also write in" : "You can write in");
	if (tmp == TMP_PRIVATE)
		put_line(out,
			 "Each command gets an empty /tmp of its own, which is gone after it.");
	put_list(out, policy, KEY_TMPFS, "Empty and writable for each command, and gone after it");
	for (size_t i = 0; i < policy->settings[KEY_MOUNTS].count; i++) {
		struct mount_value mount;

		key_split_mount(policy->settings[KEY_MOUNTS].values[i].text, &mount);
		buf_addf(out, "- Commands see ");
		put_name(out, mount.source);
		buf_addf(out, " at ");
		put_name(out, mount.target);
		buf_addf(out, ", %s.\n", mount.writable ? "writable" : "read-only");
	}
	put_line(out, "You cannot write anywhere else.");
	if ((workspace || listed) && git == GIT_READ_ONLY)
		put_line(out, ".git is read-only: you can look at history and changes, but cannot "
			      "stage, commit or switch branches.");
	else if ((workspace || listed) && git == GIT_COMMIT)
		put_line(out, "You can commit, but cannot change git's configuration or hooks.");
	if ((workspace || listed) && policy->origin.format != FORMAT_OURS)
		put_imported_names(out, policy->origin.format);
}

static void explain_network(struct buf *out, const sbx_policy *policy)
{
	bool listed = policy->settings[KEY_HOSTS].count && !policy_number(policy, KEY_NETWORK);

	if (listed)
		put_list(out, policy, KEY_HOSTS,
			 "The network is off, except for these hosts, through the proxy that is "
			 "set in the environment");
	else if (check_network_is_open(policy))
		put_line(out, "The network is on.");
	else
		put_line(out, "The network is off: nothing can be downloaded or sent.");
	if (!check_confines(policy))
		return;
	if (policy_number(policy, KEY_LOOPBACK) == LOOPBACK_NONE)
		put_line(out, "Not even localhost works.");
	else if (!policy_number(policy, KEY_NETWORK))
		buf_addf(out,
			 "- Servers that run outside the command are out of reach%s, even on "
			 "localhost.\n",
			 listed ? " unless listed" : "");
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

static void explain_limits(struct buf *out, const sbx_policy *policy)
{
	struct plan limits = {0};

	policy_compile_limits(policy, 0, &limits);
	put_amount(out, "each command's running time", limits.timeout_ms, 1000, " s");
	put_amount(out, "CPU time", limits.cpu_time_ms, 1000, " s");
	put_amount(out, "CPUs", limits.millicpus, 1000, "");
	put_size(out, "memory", limits.memory);
	put_size(out, "the size of a file", limits.file_size);
	put_amount(out, "processes", limits.processes, 1, "");
	put_amount(out, "open files", limits.open_files, 1, "");
}

static void explain_variables(struct buf *out, const sbx_policy *policy)
{
	static const char *const sentences[] = {
		[INHERIT_ALL] = "Environment variables that look like secrets are removed.",
		[INHERIT_CORE] = "Only the basic environment variables are passed on.",
		[INHERIT_NONE] = "Environment variables are not passed on.",
	};
	bool bare = policy_names_container(policy) && !policy_states(policy, KEY_ENV_INHERIT);

	put_line(out, sentences[bare ? INHERIT_NONE : policy_number(policy, KEY_ENV_INHERIT)]);
	put_list(out, policy, KEY_ENV_DROP, "Variables that are removed");
	put_list(out, policy, KEY_ENV_KEEP, "Variables that are kept");
}

SBX_EXPORT int sbx_explain(sbx_manager *manager, char **text, sbx_error **err)
{
	const sbx_policy *policy;
	struct buf out = {0};

	REQUIRE(manager);
	REQUIRE(text);
	policy = manager->policy;
	buf_addf(&out, "You work under a sandbox policy. The workspace is ");
	put_name(&out, manager->host.workspace);
	buf_addf(&out, ", and relative paths below start there.\n");
	if (check_confines(policy)) {
		explain_reading(&out, policy);
		explain_writing(&out, policy, &manager->plan);
	} else if (policy_number(policy, KEY_MODE) == MODE_EXTERNAL) {
		put_line(&out, "Another sandbox, with rules of its own, confines your commands.");
	} else {
		put_line(&out, "Commands are not confined.");
	}
	put_list(&out, policy, KEY_PROTECT, "Read-only, even inside a writable path");
	put_list(&out, policy, KEY_DENY, "Neither readable nor writable");
	if (policy->origin.format == FORMAT_RUNTIME && policy_states(policy, KEY_READ) &&
	    policy_states(policy, KEY_DENY))
		put_line(&out, "A readable path that lies inside such a folder is an exception.");
	explain_network(&out, policy);
	put_list(&out, policy, KEY_COMMANDS_DENY, "Programs that you may not run");
	if (check_confines(policy))
		put_line(&out, "Whatever a command leaves running in the background ends with it.");
	explain_limits(&out, policy);
	explain_variables(&out, policy);
	buf_addf(&out, "If a rule blocks something that the task needs, do not work around it: "
		       "say what you need, and why.\n");
	if (out.failed) {
		buf_clear(&out);
		return error_nomem(err);
	}
	*text = out.data;
	return 0;
}
