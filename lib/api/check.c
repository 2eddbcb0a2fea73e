#include "api/check.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "access/hosts.h"
#include "events/address.h"
#include "events/grant.h"
#include "util/env.h"
#include "util/path.h"
#include "util/program.h"
#include "util/resource_error.h"

#define UNCONFINED "the policy confines nothing"

bool check_network_is_open(const struct checker *c)
{
	const sbx_policy *policy = c->manager->policy;

	return policy_number(policy, KEY_NETWORK) ||
	       (!c->confines && !policy_states(policy, KEY_NETWORK) &&
		policy_number(policy, KEY_MODE) != MODE_EXTERNAL);
}

const char *check_after_home(const struct checker *c, const char *path)
{
	if (!c->manager->host.home || path[0] != '~' || (path[1] && path[1] != '/'))
		return NULL;
	return path + 1 + strspn(path + 1, "/");
}

void check_answer(sbx_verdict *verdict, bool allowed, const char *target, const char *rule)
{
	free(verdict->target);
	free(verdict->grant);
	buf_clear(&verdict->rule);
	buf_addf(&verdict->rule, "%s", rule);
	verdict->allowed = allowed;
	verdict->target = strdup(target);
	verdict->grant = NULL;
}

static int predict(struct checker *c, enum act act, const char *target)
{
	const char *rest = check_after_home(c, target);
	char path[PATH_MAX];

	if (rest && !path_join_into(path, c->manager->host.home, rest))
		return error_errno(c->err, SBX_EINVAL, "%.100s", target);
	target = rest ? path : target;
	errno = access_predict(&c->tree, act, target, &c->last, &c->resource_error);
	return errno ? error_errno(c->err, SBX_EINVAL, "%.100s", target) : 0;
}

int check_path(struct checker *c, enum act act, const char *target)
{
	const int64_t built_in = BIT(FROM_GIT) | BIT(FROM_SELF) | BIT(FROM_BUILTIN) |
				 BIT(FROM_STATE) | BIT(FROM_TMP) | BIT(FROM_AUTORUN_GIT);
	char *path = c->last.place.path;
	sbx_verdict *verdict = c->verdict;

	TRY(predict(c, act, target));
	act = c->last.act;
	struct verdict judged = c->last.verdict;
	/* A policy that confines nothing has no built-in rules. */
	if (!c->confines && (judged.allowed || !judged.rule || BIT(judged.rule->source) & built_in))
		judged = (struct verdict){.allowed = true, .builtin = UNCONFINED};
	check_answer(verdict, judged.allowed, path, "");
	access_describe(&c->plan.access, act, &judged, &verdict->rule);
	if (judged.allowed)
		return 0;
	if (act == ACT_CREATE && target[strlen(target) - 1] == '/')
		act = ACT_MKDIR;
	else if (act == ACT_MKDIR && !grant_cut_to_new_folder(&c->tree, &c->last.place))
		act = target[strlen(target) - 1] == '/' ? ACT_MKDIR : ACT_CREATE;
	verdict->grant = grant_for_path(&c->tree, act, path, &judged, &c->resource_error);
	if (!verdict->grant)
		grant_describe_lack(&c->tree, act, path, &judged, &verdict->rule);
	return 0;
}

void check_deny_command(struct checker *c, const char *target, const struct value *entry)
{
	check_answer(c->verdict, false, target, "");
	rule_describe(&c->manager->plan.access,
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

	TRY(policy_find_command(manager->policy, &manager->host, search, c->tree.workspace, program,
				&entry, c->err));
	if (!entry)
		return found ? check_path(c, ACT_EXEC, path)
			     : error_set(c->err, SBX_EINVAL, "%.100s: command not found", program);
	if (found)
		TRY(predict(c, ACT_EXEC, path));
	check_deny_command(c, found ? c->last.place.path : program, entry);
	return 0;
}

/* Whether HOST, HOST:PORT or [HOST]:PORT is an address of this machine. */
static bool is_local(const char *target)
{
	const char *colon = strchr(target, ':');
	int length = (int)strlen(target);
	struct in6_addr address;
	char host[256];

	/* An IPv6 address without brackets has several colons, and no port. */
	if (target[0] == '[')
		length = (int)strcspn(++target, "]");
	else if (colon && !strchr(colon + 1, ':'))
		length = (int)(colon - target);
	snprintf(host, sizeof(host), "%.*s", length, target);
	return address_parse(host, &address) && address_is_local(&address);
}

/* No name is looked up, so the proxy may still refuse the address that a name leads to. */
void check_destination(struct checker *c, const char *target)
{
	const struct strv *hosts = &c->manager->plan.hosts;
	const int64_t loopback = policy_number(c->manager->policy, KEY_LOOPBACK);
	sbx_verdict *verdict = c->verdict;
	struct destination wanted;
	AUTO_BUF grant = {0};

	if (hosts->count && destination_parse(target, &wanted) && !wanted.is_wildcard) {
		const char *entry = hosts_find(strv_items(hosts), &wanted);

		check_answer(verdict, entry, target, "hosts: ");
		buf_addf(&verdict->rule, "%s", entry ? entry : "no entry covers it");
		if (!entry &&
		    (!wanted.is_literal || address_classify(&wanted.address) != ADDRESS_LINK_LOCAL))
			buf_addf(&grant, "hosts=%s", destination_spell(&wanted).text);
	} else if (check_network_is_open(c)) {
		check_answer(verdict, true, target, c->confines ? "network: on" : UNCONFINED);
	} else {
		check_answer(verdict, false, target, "");
		const bool takes_hosts =
			loopback == LOOPBACK_PRIVATE &&
			backend_enforces(select_expected(c->manager->policy), KEY_HOSTS);

		buf_addf(&grant, "%s",
			 destination_parse(target, &wanted)
				 ? grant_for_host(&wanted, takes_hosts).text
				 : "network=on");
		if (is_local(target))
			buf_addf(&verdict->rule,
				 "loopback: %s, so the host's servers are out of reach",
				 key_table[KEY_LOOPBACK].choices[loopback]);
		else
			buf_addf(&verdict->rule, "network: off");
	}
	if (grant.failed || (grant.length && !(verdict->grant = strdup(grant.data))))
		c->resource_error = ENOMEM;
}

/* An answer is not worth a probe, so the host is taken to have what nearly all hosts have. */
int check_resolve_rules(struct checker *c)
{
	const sbx_backend backend = select_expected(c->manager->policy);
	const struct features features = {
		.namespaces = policy_number(c->manager->policy, KEY_NAMESPACES) != NAMESPACES_OFF,
		.broker = backends[backend]->usual_broker};
	const struct selection selection = {backend, &features, .gives = GUARANTEE_ISOLATION};

	TRY(prepare_plan(c->manager, &selection, &c->plan, NULL, NULL, NULL, c->err));
	return prepare_tree(&c->plan, &c->tree, c->err);
}

static int check_operation(struct checker *c, sbx_op op, const char *target)
{
	if (op == SBX_OP_NETWORK) {
		check_destination(c, target);
		return 0;
	}
	if (op == SBX_OP_SOCKET && target[0] == '@') {
		check_answer(c->verdict, !c->confines, target,
			     c->confines ? "the host's abstract sockets are out of reach"
					 : UNCONFINED);
		return 0;
	}
	TRY(check_resolve_rules(c));
	if (op == SBX_OP_EXEC)
		return check_program(c, target);
	if (op == SBX_OP_SOCKET)
		return check_path(c, ACT_CONNECT, target);
	return check_path(c, op == SBX_OP_READ ? ACT_READ : ACT_WRITE, target);
}

/* A refusal is the policy's answer, and also says where no sandbox will back it. */
int check_command(struct checker *c, const char *target)
{
	static const int64_t guarantees[] = {
		[SBX_OP_READ] = BIT(GUARANTEE_READ),
		[SBX_OP_WRITE] = BIT(GUARANTEE_WRITE) | BIT(GUARANTEE_PROTECT),
		[SBX_OP_EXEC] = BIT(GUARANTEE_READ) | BIT(GUARANTEE_COMMANDS),
		[SBX_OP_NETWORK] = BIT(GUARANTEE_NETWORK),
		[SBX_OP_SOCKET] = BIT(GUARANTEE_SOCKETS),
	};
	const sbx_policy *policy = c->manager->policy;
	const struct needs needs = policy_needs(policy);
	const int64_t wanted = guarantees[c->verdict->op] & needs.all;
	const bool is_best_effort =
		c->verdict->op == SBX_OP_SOCKET && backend_is_container(select_expected(policy));
	struct selection selection = {0};
	sbx_error *error = NULL;

	TRY(check_operation(c, c->verdict->op, target));
	/* Here the rule holds or no command starts, so the host need not be probed. */
	if (c->verdict->allowed || (c->confines && !(wanted & needs.waived) && !is_best_effort))
		return 0;
	const int rc = select_backend(c->manager, NULL, false, &selection, &error);
	if (rc < 0 && rc != SBX_EUNSUPPORTED)
		return error_pass(error, c->err);
	error_free(error);
	for (int i = 0; i < GUARANTEE_COUNT; i++)
		if (wanted & ~selection.gives & BIT(i))
			buf_addf(&c->verdict->rule, "; not enforced here: %s lacks %s",
				 backend_names[selection.backend], guarantee_names[i]);
	return 0;
}

int check_grant(sbx_manager *manager, const char *grant, sbx_error **err)
{
	struct checker c = {.manager = manager, .plan = manager->plan, .err = err};
	const char *value = strchr(grant, '=') + 1;
	int key = policy_key_of(manager->policy, grant, err), rc;

	if (key < 0)
		return key;
	if (!manager->policy->settings[KEY_DENY].count || key_table[key].type != TYPE_PATH ||
	    value[0] == ':')
		return 0;
	rc = prepare_tree(&c.plan, &c.tree, err);
	if (rc == 0)
		rc = predict(&c, ACT_READ, value);
	if (rc == 0 && access_is_denied(&c.tree, c.last.place.path))
		rc = error_set(err, SBX_EREFUSED, "%s: nothing overrides the policy's deny", grant);
	tree_clear(&c.tree);
	return resource_error_report(rc, c.resource_error, grant, err);
}
