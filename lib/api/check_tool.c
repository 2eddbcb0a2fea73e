/*
 * sbx_check_tool(): the policy's answer for what the host does itself, with no sandbox around
 * it.
 */
#include "access/tmp.h"
#include "api/check.h"
#include "api/script.h"
#include "util/array.h"
#include "util/env.h"

static int check_script(struct checker *c, const char *script)
{
	const sbx_manager *manager = c->manager;
	const char *search = env_get(strv_items(&manager->env), "PATH");
	const struct value *entry = NULL;
	struct strv programs = {0};
	size_t i = 0;
	int rc = script_list_programs(script, &programs) ? 0 : error_nomem(c->err);

	while (rc == 0 && !entry && i < programs.count)
		rc = policy_find_command(manager->policy, &manager->host, search, c->verdict->cwd,
					 programs.items[i++], &entry, c->err);
	c->verdict->allowed = !entry;
	c->verdict->target = strdup(entry ? programs.items[i - 1] : script);
	if (entry)
		check_blame_command(c, entry);
	else
		buf_addf(&c->verdict->rule, "commands.deny: no entry covers it");
	strv_clear(&programs);
	return rc;
}

/* A folder that is there already stays as it is, and has its record. */
static int note_entry(struct checker *c)
{
	const char *path = c->verdict->target;
	const struct node *root = path ? tmp_root(&c->tree, path) : NULL;
	char entry[PATH_MAX];
	struct stat st;

	if (!root || !check_confines(c->manager->policy) || !tmp_entry(root, path, entry) ||
	    (lstat(entry, &st) == 0 && S_ISDIR(st.st_mode)))
		return 0;
	return (c->verdict->entry = strdup(entry)) ? 0 : error_nomem(c->err);
}

static int check_tool(struct checker *c, sbx_tool tool, const char *target)
{
	int rc;

	/* A URL is kept out of the log, since it may hold a password or a token. */
	if (tool == SBX_TOOL_FETCH)
		return check_url(c, target);
	if (!(c->verdict->subject = strdup(target)))
		return error_nomem(c->err);
	if (tool == SBX_TOOL_SHELL)
		return check_script(c, target);
	rc = check_host_files(c, tool, target);
	return rc == 0 && tool == SBX_TOOL_WRITE && c->verdict->allowed ? note_entry(c) : rc;
}

SBX_EXPORT int sbx_check_tool(sbx_manager *manager, sbx_tool tool, const char *cwd,
			      const char *target, sbx_verdict **verdict, sbx_error **err)
{
	static const sbx_op ops[] = {
		[SBX_TOOL_READ] = SBX_OP_READ,	 [SBX_TOOL_WRITE] = SBX_OP_WRITE,
		[SBX_TOOL_SEARCH] = SBX_OP_READ, [SBX_TOOL_FETCH] = SBX_OP_NETWORK,
		[SBX_TOOL_SHELL] = SBX_OP_EXEC,
	};
	struct checker c = {.manager = manager, .err = err};
	int rc;

	REQUIRE(manager);
	REQUIRE(target);
	REQUIRE(verdict);
	if ((unsigned int)tool >= ARRAY_SIZE(ops))
		return error_set(err, SBX_EINVAL, "there is no such kind of tool");
	if (!*target && tool != SBX_TOOL_SHELL)
		return error_set(err, SBX_EINVAL, "the target is empty");
	rc = check_begin(&c, ops[tool], cwd);
	return check_end(&c, rc < 0 ? rc : check_tool(&c, tool, target), verdict);
}
