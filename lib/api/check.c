/* sbx_check(): the policy's answer, from the evaluator that the sandbox itself is built by. */
#include "api/check.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "access/git/guard.h"
#include "access/hosts.h"
#include "access/pattern.h"
#include "events/grant.h"
#include "util/env.h"
#include "util/path.h"
#include "util/program.h"
#include "util/resource_error.h"

bool check_confines(const sbx_policy *policy)
{
	int64_t choice = policy_number(policy, KEY_BACKEND) - CHOOSE_NAMED;

	return !policy_is_unconfined(policy) && (choice < 0 || choice > SBX_BACKEND_ULIMIT);
}

bool check_network_is_open(const sbx_policy *policy)
{
	return policy_number(policy, KEY_NETWORK) ||
	       (!check_confines(policy) && !policy_states(policy, KEY_NETWORK) &&
		policy_number(policy, KEY_MODE) != MODE_EXTERNAL);
}

static int look(void *context, const char *path, struct stat *st, char *target)
{
	struct checker *c = context;
	const struct node *node = tree_find(&c->tree, path);
	char host[PATH_MAX];

	if (!c->barrier && node->masked && !tree_opens_below(&c->tree, path))
		c->barrier = node->read_by;
	if (tree_replaces(&c->tree, path) && !node->cover->source) {
		*st = (struct stat){.st_mode = S_IFDIR};
		return tree_opens_below(&c->tree, path) ? 0 : ENOENT;
	}
	if (!path_within(path, "/proc/self") && !path_within(path, "/proc/thread-self")) {
		const int cause = tree_to_host(&c->tree, path, host)
					  ? resolve_look_at(AT_FDCWD, host, st, target)
					  : errno;

		if (!c->barrier && !cause && S_ISLNK(st->st_mode))
			c->barrier = access_decide_link(&c->tree, path);
		return cause;
	}
	/* Our own entry says nothing of the command's, of which only these two links are known. */
	*st = (struct stat){.st_mode = S_IFLNK};
	if (strcmp(path_last(path), "root") == 0)
		path_join_into(target, "/", "/");
	else if (strcmp(path_last(path), "cwd") == 0)
		path_join_into(target, "/", c->tree.workspace);
	else
		st->st_mode = S_IFDIR;
	return 0;
}

static int follow(struct checker *c, const char *target)
{
	const struct resolve_options options = {.look = look, .context = c};
	const char *home = c->manager->host.home;
	char path[PATH_MAX];

	c->barrier = NULL;
	if (home && target[0] == '~' && (!target[1] || target[1] == '/')) {
		if (!path_join_into(path, home, target + 1 + strspn(target + 1, "/")))
			return error_errno(c->err, SBX_EINVAL, "%.100s", target);
		target = path;
	}
	errno = resolve(c->tree.workspace, target, &options, &c->place);
	return errno ? error_errno(c->err, SBX_EINVAL, "%.100s", target) : 0;
}

int check_path(struct checker *c, enum act act, const char *target)
{
	static const char *const keys[] = {
		[ACT_READ] = "read", [ACT_EXEC] = "read", [ACT_CONNECT] = "unix_sockets"};
	const char *path = c->place.path;
	sbx_verdict *verdict = c->verdict;
	struct verdict judged;
	int rc = follow(c, target);

	if (rc < 0)
		return rc;
	check_forget(verdict);
	if (act == ACT_WRITE && c->place.missing)
		act = c->place.missing > 1 ? ACT_MKDIR : ACT_CREATE;
	judged = access_decide(&c->tree, act, path);
	if (judged.allowed && act > ACT_EXEC && act < ACT_REMOVE &&
	    git_guard_refuses(&c->tree, path, &c->resource_error))
		judged = (struct verdict){.rule = &git_guard_rule};
	if (c->barrier)
		judged = (struct verdict){.rule = c->barrier};
	if (!check_confines(c->manager->policy) &&
	    !(judged.rule && !judged.allowed && judged.rule->source != FROM_GIT &&
	      judged.rule->source != FROM_SELF && judged.rule->source != FROM_BUILTIN &&
	      judged.rule->source != FROM_STATE && judged.rule->source != FROM_TMP &&
	      judged.rule->source != FROM_AUTORUN_GIT))
		judged =
			(struct verdict){.allowed = true, .builtin = "the policy confines nothing"};
	verdict->allowed = judged.allowed;
	if (judged.builtin)
		buf_addf(&verdict->rule, "%s", judged.builtin);
	else if (judged.rule)
		rule_describe(&c->plan.access, judged.rule, &verdict->rule);
	else
		buf_addf(&verdict->rule, "%s: no entry covers it", keys[act] ? keys[act] : "write");
	verdict->target = strdup(path);
	/* The folder to make is the first one that is missing. */
	if (act == ACT_MKDIR)
		c->place.path[c->place.known + 1 + strcspn(path + c->place.known + 1, "/")] = '\0';
	if (!judged.allowed)
		verdict->grant = grant_for_path(&c->tree, act, path, &judged, &c->resource_error);
	return 0;
}

void check_blame_command(struct checker *c, const struct value *entry)
{
	rule_describe(&c->plan.access,
		      &(struct rule){RULE_DENY, FROM_COMMANDS, entry->line, -1, entry->text},
		      &c->verdict->rule);
}

static int check_program(struct checker *c, const char *program)
{
	const sbx_manager *manager = c->manager;
	const char *search = env_get(strv_items(&manager->env), "PATH");
	const struct value *entry;
	char path[PATH_MAX];
	bool found = program_find(program, search, c->tree.workspace, path, &c->resource_error);
	int rc = policy_find_command(manager->policy, &manager->host, search, c->tree.workspace,
				     program, &entry, c->err);

	if (rc < 0)
		return rc;
	if (!entry)
		return found ? check_path(c, ACT_EXEC, path)
			     : error_set(c->err, SBX_EINVAL, "%.100s: command not found", program);
	check_blame_command(c, entry);
	if (found && (rc = follow(c, path)) < 0)
		return rc;
	c->verdict->target = strdup(found ? c->place.path : program);
	return 0;
}

/* No name is looked up, so the proxy may still refuse the address that one leads to. */
static bool check_hosts(struct checker *c, const char *target)
{
	const struct sandbox_plan *plan = &c->plan;
	sbx_verdict *verdict = c->verdict;
	struct destination wanted;
	const char *entry;

	if (!plan->hosts.count || !destination_parse(target, &wanted) || wanted.is_wildcard)
		return false;
	entry = hosts_find(strv_items(&plan->hosts), &wanted);
	verdict->target = strdup(target);
	verdict->allowed = entry;
	buf_addf(&verdict->rule, "hosts: %s", entry ? entry : "no entry covers it");
	if (!entry &&
	    (!wanted.is_literal || address_classify(&wanted.address) != ADDRESS_LINK_LOCAL) &&
	    asprintf(&verdict->grant, "hosts=%s", destination_spell(&wanted).text) < 0) {
		verdict->grant = NULL;
		c->resource_error = ENOMEM;
	}
	return true;
}

static void check_address(struct checker *c, const char *target)
{
	const sbx_policy *policy = c->manager->policy;
	sbx_verdict *verdict = c->verdict;
	const char *colon = strchr(target, ':');
	struct in6_addr address;
	char host[256];

	/* A bare IPv6 address has several colons, and no port. */
	if (target[0] == '[')
		snprintf(host, sizeof(host), "%.*s", (int)strcspn(target + 1, "]"), target + 1);
	else
		snprintf(host, sizeof(host), "%.*s",
			 (int)(colon && !strchr(colon + 1, ':') ? (size_t)(colon - target)
								: strlen(target)),
			 target);
	verdict->target = strdup(target);
	verdict->allowed = check_network_is_open(policy);
	if (verdict->allowed)
		buf_addf(&verdict->rule,
			 check_confines(policy) ? "network: on" : "the policy confines nothing");
	else if (address_parse(host, &address) && address_is_local(&address))
		buf_addf(&verdict->rule, "loopback: %s, so the host's servers are out of reach",
			 key_table[KEY_LOOPBACK].choices[policy_number(policy, KEY_LOOPBACK)]);
	else
		buf_addf(&verdict->rule, "network: off");
	if (!verdict->allowed && !(verdict->grant = strdup("network=on")))
		c->resource_error = ENOMEM;
}

void check_destination(struct checker *c, const char *target)
{
	if (!check_hosts(c, target))
		check_address(c, target);
}

int check_bind(struct checker *c)
{
	const sbx_policy *policy = c->manager->policy;

	c->plan.access.namespaces = policy_number(policy, KEY_NAMESPACES) != NAMESPACES_OFF;
	/* No host is probed for an answer, and nearly all on Linux have a broker. */
	c->plan.access.broker =
		NATIVE_BACKEND == SBX_BACKEND_SECCOMP && !policy_names_container(policy);
	c->plan.access.waived =
		BIT(GUARANTEE_PROTECT); /* a missing path is no obstacle to answering */
	if (check_confines(policy) && !policy_names_container(policy) &&
	    !policy_fit_caches(policy, &c->manager->host, NULL, &c->plan, NULL, NULL))
		return error_nomem(c->err);
	return tree_resolve(&c->plan.access, TREE_INSPECT, &c->tree, NULL, c->err);
}

static int check(struct checker *c, sbx_op op, const char *target)
{
	const sbx_policy *policy = c->manager->policy;
	int rc;

	if (op == SBX_OP_NETWORK) {
		check_destination(c, target);
		return 0;
	}
	if (op == SBX_OP_SOCKET && target[0] == '@') {
		c->verdict->allowed = !check_confines(policy);
		c->verdict->target = strdup(target);
		buf_addf(&c->verdict->rule, check_confines(policy)
						    ? "the host's abstract sockets are out of reach"
						    : "the policy confines nothing");
		return 0;
	}
	if ((rc = check_bind(c)) < 0)
		return rc;
	if (op == SBX_OP_EXEC)
		return check_program(c, target);
	if (op == SBX_OP_SOCKET)
		return check_path(c, ACT_CONNECT, target);
	return check_path(c, op == SBX_OP_READ ? ACT_READ : ACT_WRITE, target);
}

int check_begin(struct checker *c, sbx_op op, const char *cwd)
{
	const sbx_manager *manager = c->manager;
	const char *workspace = manager->host.workspace;

	c->verdict = calloc(1, sizeof(*c->verdict));
	if (!c->verdict)
		return error_nomem(c->err);
	c->verdict->op = op;
	c->verdict->cwd = cwd ? path_join(workspace, cwd) : strdup(workspace);
	if (c->verdict->cwd && fields_copy(sandbox_plan_fields, &manager->plan, &c->plan) &&
	    (policy_names_container(manager->policy)
		     ? policy_fit_container
		     : policy_fit_namespaces)(manager->policy, &c->plan))
		return 0;
	return error_nomem(c->err);
}

int check_end(struct checker *c, int rc, sbx_verdict **verdict)
{
	tree_clear(&c->tree);
	plan_clear(&c->plan);
	rc = resource_error_report(rc, c->resource_error, "cannot check it", c->err);
	if (rc == 0 && (!c->verdict->target || c->verdict->rule.failed))
		rc = error_nomem(c->err);
	if (rc < 0)
		sbx_verdict_free(c->verdict);
	else
		*verdict = c->verdict;
	return rc;
}

SBX_EXPORT int sbx_check(sbx_manager *manager, sbx_op op, const char *target, sbx_verdict **verdict,
			 sbx_error **err)
{
	struct checker c = {.manager = manager, .err = err};
	int rc;

	REQUIRE(manager);
	REQUIRE(target);
	REQUIRE(verdict);
	if ((unsigned int)op >= SBX_OP_SYSCALL || !*target)
		return error_set(err, SBX_EINVAL,
				 *target ? "that operation cannot be checked"
					 : "the target is empty");
	rc = check_begin(&c, op, NULL);
	if (rc == 0)
		rc = check(&c, op, target);
	if (rc == 0)
		rc = verdict_note_unenforced(manager, c.verdict, err);
	return check_end(&c, rc, verdict);
}

int check_grant(sbx_manager *manager, const char *grant, sbx_error **err)
{
	struct checker c = {.manager = manager, .plan = manager->plan, .err = err};
	const char *value = strchr(grant, '=') + 1;
	const struct node *node;
	int key = policy_key_of(manager->policy, grant, err), rc;

	if (key < 0)
		return key;
	if (!manager->policy->settings[KEY_DENY].count || key_table[key].type != TYPE_PATH ||
	    value[0] == ':')
		return 0;
	c.plan.access.waived = BIT(GUARANTEE_PROTECT);
	rc = tree_resolve(&c.plan.access, TREE_INSPECT, &c.tree, NULL, err);
	if (rc == 0)
		rc = follow(&c, value);
	node = rc == 0 ? tree_find(&c.tree, c.place.path) : NULL;
	if (node && (node->stated.denied || tree_is_denied_secret(node->hidden_by) ||
		     access_rule_forbids(pattern_find(&c.tree, c.place.path), ACT_READ)))
		rc = error_set(err, SBX_EREFUSED, "%s: nothing overrides the policy's deny", grant);
	tree_clear(&c.tree);
	return resource_error_report(rc, c.resource_error, grant, err);
}
