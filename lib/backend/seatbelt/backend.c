/* The macOS back end: a profile that the helper hands to sandbox-exec. */
#include <string.h>

#include "backend/backend.h"
#include "backend/seatbelt/seatbelt.h"
#include "util/path.h"

static int probe(const sbx_policy *policy, const struct host *host, struct features *features,
		 sbx_error **err)
{
	/* sandbox-exec fails inside another sandbox, and says why only on its standard error. */
	const struct sandbox_plan plan = {.backend = SBX_BACKEND_SEATBELT,
					  .setting[KEY_OUTPUT] = 4096};

	(void)policy;
	features->helper = host->helper;
	return backend_probe_sandbox(host, plan, BIT(SBX_STDERR), features, err);
}

static int64_t guarantees(const sbx_policy *policy, const struct features *features)
{
	int64_t set = (GUARANTEE_ISOLATION & ~BIT(GUARANTEE_CLEANUP)) | BIT(GUARANTEE_COMMANDS);

	if (policy_states(policy, KEY_LOOPBACK) &&
	    policy_number(policy, KEY_LOOPBACK) != LOOPBACK_NONE)
		set &= ~BIT(GUARANTEE_NETWORK);
	if (policy_number(policy, KEY_GIT) == GIT_COMMIT)
		set &= ~BIT(GUARANTEE_PROTECT);
	/* A preview is for some other host, and so for some other user. */
	return set | (features->available ? backend_process_limits() : GUARANTEE_DARWIN_RLIMITS);
}

static int64_t best_effort(const sbx_policy *policy)
{
	return BIT(GUARANTEE_CLEANUP) | backend_preset_memory(policy);
}

static void remedy(enum guarantee guarantee, const struct features *features, struct buf *text)
{
	(void)features;
	if (guarantee == GUARANTEE_NETWORK)
		buf_addf(text, "macOS has only the host's loopback; set loopback to none");
	else if (guarantee == GUARANTEE_PROTECT)
		buf_addf(text, BACKEND_NO_COMMIT);
	else if (guarantee == GUARANTEE_CLEANUP)
		buf_addf(text, "a daemon that detaches can get away on macOS; use docker");
	else if (BIT(guarantee) & GUARANTEE_DARWIN_RLIMITS)
		buf_addf(text, "root can lift it on macOS; run as another user");
	else
		buf_addf(text, "macOS has no means for it; use docker");
}

static int transform(const sbx_policy *policy, const struct features *features,
		     struct sandbox_plan *plan, struct command_plan *command, struct strv *warnings,
		     sbx_error **err)
{
	(void)command;
	plan->network = policy_number(policy, KEY_NETWORK);
	plan->loopback = LOOPBACK_NONE;
	plan->helper = strdup(features->helper);
	bool ok = plan->helper;

	/* TLS needs the security server, which would also unlock any keychain that can be read. */
	if (ok && plan->network && plan->access.home) {
		AUTO_FREE char *path = path_join(plan->access.home, "Library/Keychains");

		ok = path && policy_add_rule(plan, RULE_DENY, FROM_SECRETS, path);
	}
	if (ok && !plan->network && policy_number(policy, KEY_LOOPBACK) != LOOPBACK_NONE)
		ok = strv_add(warnings,
			      "loopback: none is in force, since macOS has no private one");
	if (ok && !policy_states(policy, KEY_UNIX_SOCKETS))
		ok = strv_add(warnings, "unix_sockets: seatbelt cannot tell the command's own "
					"from the host's, so those must be listed too");
	return ok ? 0 : error_nomem(err);
}

static int inner(const struct sandbox_plan *plan, const struct command_plan *command,
		 struct strv *argv, sbx_error **err)
{
	CLEANUP(tree_clear) struct rule_tree tree = {0};
	AUTO_STRV env = {0};

	TRY(tree_resolve(&plan->access, TREE_INSPECT, &tree, NULL, err));
	return seatbelt_command(plan, command, &tree, argv, &env) ? 0 : error_nomem(err);
}

static const char *nearest(enum builtin rule, const struct features *features)
{
	static const char *const table[BUILTIN_COUNT] = {
		"a file that may mix settings and credentials is hidden whole",
		NULL,
		BACKEND_ONLY_TOP_GIT,
		BACKEND_ONLY_TMPDIR,
		BACKEND_SHARED_LINKS,
		BACKEND_COLD_CACHES};

	(void)features;
	return table[rule];
}

static const enum key keys[] = {BACKEND_LIMIT_KEYS, KEY_MODE,	  KEY_READ,  KEY_WRITE,
				KEY_PROTECT,	    KEY_DENY,	  KEY_GIT,   KEY_TMP,
				KEY_NETWORK,	    KEY_LOOPBACK, KEY_HOSTS, KEY_UNIX_SOCKETS,
				KEY_COMMANDS_DENY,  KEY_CACHES,	  KEY_COUNT};

const struct backend backend_seatbelt = {
	.level = LEVEL_ISOLATION,
	.system = "macOS",
	.keys = keys,
	.traits = TRAIT_MATCHES_NAMES | TRAIT_MACOS | TRAIT_NO_REDACTION,
	.probe = probe,
	.guarantees = guarantees,
	.remedy = remedy,
	.nearest = nearest,
	.reach = backend_tree_reach,
	.transform = transform,
	.inner = inner,
	.best_effort = best_effort,
	.previews = true,
};
