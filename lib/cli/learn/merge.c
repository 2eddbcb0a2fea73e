/* Making the learned rules fewer, without opening a file that none of them opens. */
#include <dirent.h>
#include <errno.h>
#include <string.h>

#include "cli/learn/learn.h"

static bool is_within(const char *path, const char *folder)
{
	size_t length = strlen(folder);

	length -= folder[length - 1] == '/';
	return strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
}

static bool is_for_files(const char *grant)
{
	return text_after(grant, "write=") || text_after(grant, "read=") ||
	       text_after(grant, "expose=");
}

static sbx_op op_of(const char *grant)
{
	return text_after(grant, "write=") ? SBX_OP_WRITE : SBX_OP_READ;
}

/* A folder's grant lifts no built-in rule inside it, so the library has the last word. */
static bool opens(const char *grant, const struct learned_rule *rule)
{
	AUTO_TEXT *key = text_format("%.*s", (int)strcspn(grant, "="), grant);
	sbx_policy *policy = cli_new_policy();

	CALL(sbx_policy_set, policy, key, grant + strlen(key) + 1);
	sbx_manager *manager = cli_manager_of(policy);
	const bool allowed = rules_allow(manager, op_of(rule->grant), rules_path_of(rule->grant)) &&
			     (!rule->target || rules_allow(manager, rule->op, rule->target));

	sbx_manager_free(manager);
	sbx_policy_free(policy);
	return allowed;
}

static bool covers(const char *grant, const struct learned_rule *rule)
{
	const char *folder = rules_path_of(grant), *path = rules_path_of(rule->grant);

	if (strcmp(grant, "network=on") == 0)
		return text_after(rule->grant, "hosts=") || text_after(rule->grant, "loopback=");
	if (strcmp(grant, "git=write") == 0)
		return text_after(rule->grant, "git=");
	if (!folder || !path || !is_for_files(grant) || !is_for_files(rule->grant))
		return false;
	/* A missing folder is made only for the entry that ends in a slash. */
	const char *more = text_after(rule->grant, grant);

	return !(more && strcmp(more, "/") == 0) && is_within(path, folder) && opens(grant, rule);
}

static void fold_covered(void)
{
	for (size_t i = learned.count; i-- > 0;)
		for (size_t j = 0; j < learned.count; j++)
			if (j != i && covers(learned.rules[j].grant, &learned.rules[i])) {
				rules_fold(&learned.rules[i], &learned.rules[j]);
				break;
			}
}

/* Whether the folder that the grant names holds several things, and each has a plain rule. */
static bool is_filled(const char *grant)
{
	DIR *folder = opendir(rules_path_of(grant));
	const struct dirent *entry;
	size_t count = 0;

	if (!folder)
		return false;
	for (errno = 0; (entry = readdir(folder)); errno = 0) {
		AUTO_TEXT *as_file = text_format("%s%s", grant, entry->d_name);
		AUTO_TEXT *as_folder = text_format("%s/", as_file);
		const struct learned_rule *rule = rules_find(as_folder);

		if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
			continue;
		if ((!rule && !(rule = rules_find(as_file))) || rule->advice)
			break;
		count++;
	}
	const bool is_whole = !entry && !errno;

	closedir(folder);
	return is_whole && count > 1;
}

/* The library suggests no folder of many tools, and has advice on one that gives too much. */
static bool would_be_suggested(const char *grant)
{
	sbx_verdict *verdict = rules_judge(cli.manager, op_of(grant), rules_path_of(grant));
	const char *suggested = verdict ? sbx_verdict_grant(verdict) : NULL;
	const bool is_fit =
		suggested && strcmp(suggested, grant) == 0 && !sbx_verdict_advice(verdict);

	sbx_verdict_free(verdict);
	return is_fit;
}

/* The same grant for the folder above, or NULL. */
static char *parent_of(const char *grant)
{
	int length = (int)strlen(grant) - 1;

	if (!is_for_files(grant) || !rules_path_of(grant) || !rules_path_of(grant)[1])
		return NULL;
	while (grant[length - 1] != '/')
		length--;
	return text_format("%.*s", length, grant);
}

void merge_rules(void)
{
	/* A folder that is added here has its own turn later. */
	for (size_t i = 0; i < learned.count; i++) {
		AUTO_TEXT *parent = parent_of(learned.rules[i].grant);

		if (parent && !rules_find(parent) && is_filled(parent) &&
		    would_be_suggested(parent))
			rules_add(&(struct need){.grant = parent});
	}
	fold_covered();
}
