/*
 * The built-in lists, followed to the places that they mean today. They are defaults, so an entry
 * that cannot be followed is no error: nothing can be reached by that name either.
 */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "access/builtin.h"
#include "access/resolver.h"
#include "util/glob.h"
#include "util/path.h"
#include "util/redact.h"
#include "util/resource_error.h"

static const char *const owner_checked[] = {
#include "owner-checked.list"
	NULL,
};

struct lister {
	struct resolver *r;
	int (*add)(struct lister *l, const char *base, const char *path); /* for each match */
	const struct strv *homes;					  /* canonical */
	const struct rule *rule;
	char mark;
};

/* A variable may be set to /dev/null, or to a folder that holds much else. */
static bool can_be_secret(const struct lister *l, const char *path)
{
	return !tree_in_dev_or_proc(path) && !path_within(path, "/nix/store") &&
	       !paths_any_within(l->homes, path);
}

static int add_place(struct lister *l, const char *path, bool exists, bool is_dir)
{
	const bool applies = l->rule->kind == RULE_GUARD
				     ? paths_closest(&l->r->write_paths, path) > 0
				     : can_be_secret(l, path);

	return applies ? resolver_add_node(l->r, l->rule, path, exists, is_dir) : 0;
}

/* A command may have pointed such a link at a secret. Only a pattern's match is public by name. */
static bool is_stray_link(struct lister *l, const char *base, const char *path)
{
	const char *name = path_last(l->rule->path);
	const bool is_link = resolver_find_link(l->r, base, path, &l->r->found);

	return resolver_follow(l->r, base, path, NULL) != 0 ||
	       (is_link &&
		(glob_fixed_length(name) < 0 || !glob_covers(name, path_last(l->r->found.path))));
}

static bool may_hold_credential(const char *path)
{
	const char *const *sign =
		WORDS("@", "auth", "cred", "key", "login", "pass", "secret", "token");
	AUTO_BUF text = {0};

	if (!buf_add_file(&text, path, REDACT_MOST_BYTES) || strlen(buf_text(&text)) != text.length)
		return true;
	while (*sign && !strcasestr(buf_text(&text), *sign))
		sign++;
	return *sign;
}

/* Whether the entry that was just followed to r->found gets no node. */
static bool is_skipped(struct lister *l, bool is_there)
{
	struct resolver *r = l->r;

	/* Ordinary permissions keep most users from the machine's own secrets, at no cost. */
	if (*l->rule->path == '/' && l->rule->source != FROM_STATE &&
	    (!is_there ||
	     (!resource_error_unless(&r->resource_error, access(r->found.path, R_OK) == 0) &&
	      errno == EACCES)))
		return true;
	/* Where no copy can be shown, tools such as cargo would stop at unreadable settings. */
	return l->mark == MARK_ALWAYS_REDACTED && r->plan->traits & TRAIT_NO_REDACTION &&
	       is_there && !may_hold_credential(r->found.path);
}

static int resolve_path(struct lister *l, const char *base, const char *path)
{
	struct resolver *r = l->r;
	const struct resolved *found = &r->found;
	AUTO_STRV links = {0};
	const int cause = resolver_follow(r, base, path, &links);
	const bool is_there = !cause && !found->missing;

	TRY(resolver_allocated(r, cause != ENOMEM));
	if (!is_there && l->mark == MARK_IF_EXISTS)
		return 0;
	if (!cause && !is_skipped(l, is_there) &&
	    !(l->mark == MARK_EXCEPTION && links.count && is_stray_link(l, base, path)))
		TRY(add_place(l, found->path, is_there, is_there && S_ISDIR(found->st.st_mode)));
	/* No container engine can hold a link in place. */
	for (size_t i = 0; i < links.count; i++)
		if ((!(r->plan->traits & TRAIT_NO_LINK_PINS) || l->rule->source == FROM_SECRETS) &&
		    paths_closest(&r->write_paths, links.items[i]))
			TRY(resolver_allocated(r, strv_add(&r->tree->links, links.items[i])));
	/* A program that saves by rename turns a link into a file. */
	if (!links.count || !resolver_find_link(r, base, path, &r->found))
		return 0;
	return add_place(l, found->path, false, false);
}

static int resolve_matches(struct lister *l, const char *base, const char *path)
{
	const int fixed = glob_fixed_length(path);
	AUTO_STRV matches = {0};
	char folder[PATH_MAX];

	if (fixed < 0)
		return l->add(l, base, path);
	if (snprintf(folder, sizeof(folder), "%s/%.*s", base, fixed, path) < PATH_MAX &&
	    !glob_expand(folder, path + fixed, &matches))
		resource_error_save(&l->r->resource_error, errno);
	strv_sort_unique(&matches);
	/* glob_expand() also gives a folder that it cannot list, which the entry does not name. */
	for (size_t i = 0; i < matches.count; i++)
		if (glob_covers(path + fixed, path_last(matches.items[i])))
			TRY(l->add(l, "/", matches.items[i]));
	return 0;
}

static int resolve_entry(struct lister *l, const struct builtin_entry *entry)
{
	const size_t length = strlen(entry->variable);
	char path[PATH_MAX];

	if (*entry->path == '.' || *entry->path == '/')
		return resolve_matches(l, *entry->path == '.' ? l->r->tree->workspace : "/",
				       entry->rest);
	if (builtin_in_home(entry, "/", path))
		for (size_t i = 0; i < l->homes->count; i++)
			TRY(resolve_matches(l, l->homes->items[i], path + 1));
	for (const char *const *at = strv_items(&l->r->plan->place); length && *at; at++) {
		if (strncmp(*at, entry->variable, length) != 0 || (*at)[length] != '=')
			continue;
		if (!*entry->rest)
			TRY(resolve_path(l, "/", *at + length + 1));
		else if (resolver_follow(l->r, "/", *at + length + 1, NULL) == 0 &&
			 path_join_into(path, "/", l->r->found.path))
			TRY(resolve_matches(l, path, entry->rest));
	}
	return 0;
}

size_t resolve_builtin_room(void)
{
	size_t room = 1; /* for the state folder */

	for (const char *const *entry = builtin_secrets; *entry; entry++)
		room++;
	for (const char *const *entry = builtin_autorun; *entry; entry++)
		room++;
	return room;
}

static void start_rule(struct lister *l, struct rule rule, char mark)
{
	struct rule_tree *tree = l->r->tree;

	tree->rules[tree->rule_count] = rule;
	l->rule = &tree->rules[tree->rule_count++];
	l->mark = mark;
}

static int resolve_list(struct lister *l, const char *const *list, enum rule_kind kind,
			enum rule_source source, int line)
{
	const bool is_stated = source == FROM_SECRETS;
	struct builtin_entry entry;

	for (; *list; list++) {
		if (!builtin_parse(l->r->plan, *list, &entry) ||
		    (is_stated && entry.mark == MARK_EXCEPTION))
			continue;
		struct rule rule = {kind, source, line, -1, entry.path};

		if (entry.mark == MARK_EXCEPTION)
			rule = (struct rule){RULE_EXPOSE, FROM_BUILTIN, 0, -1, entry.path};
		else if (entry.mark == MARK_ALWAYS_REDACTED ||
			 (entry.mark == MARK_REDACTED && !is_stated))
			rule.kind = RULE_REDACT;
		start_rule(l, rule, entry.mark);
		TRY(resolve_entry(l, &entry));
	}
	return 0;
}

/* A preview needs the lists only to tell whether a `write` on a missing path lifts a rule. */
static bool has_missing_grant(const struct resolver *r)
{
	for (size_t i = 0; i < r->grant_count; i++)
		if (r->grants[i].missing && r->grants[i].rule->kind == RULE_WRITE)
			return true;
	return false;
}

int resolve_builtin(struct resolver *r)
{
	const struct access_plan *plan = r->plan;
	const char *const names[] = {plan->home, plan->account_home};
	const struct node workspace = {.exists = true, .is_dir = true, .lifts = LIFTS_HIDING};
	AUTO_STRV homes = {0};
	struct lister l = {.r = r, .add = resolve_path, .homes = &homes};

	if (r->purpose < TREE_INSPECT && !has_missing_grant(r))
		return 0;
	for (int i = 0; i < 2; i++)
		if (names[i] && resolver_follow(r, "/", names[i], NULL) == 0)
			TRY(resolver_allocated(r, strv_add(&homes, r->found.path)));
	strv_sort_unique(&homes);
	if (plan->secrets != SECRETS_EXPOSED)
		TRY(resolve_list(&l, builtin_secrets, RULE_HIDE,
				 plan->secrets == SECRETS_DENIED ? FROM_SECRETS : FROM_BUILTIN,
				 (int)plan->secrets_line));
	if (plan->state) {
		start_rule(&l, (struct rule){RULE_HIDE, FROM_STATE, 0, -1, plan->state}, 0);
		TRY(resolve_path(&l, "/", plan->state));
	}
	if (plan->autorun && r->write_paths.count)
		TRY(resolve_list(&l, builtin_autorun, RULE_GUARD, FROM_BUILTIN, 0));
	return resolver_allocated(r, tree_add(r->tree, workspace, r->tree->workspace, NULL));
}

static int add_if_roots(struct lister *l, const char *base, const char *path)
{
	struct resolver *r = l->r;
	const struct resolved *found = &r->found;
	char whole[PATH_MAX];

	if (!path_join_into(whole, base, path) || resolver_follow(r, "/", whole, NULL) != 0 ||
	    found->missing || !S_ISREG(found->st.st_mode) || found->st.st_uid != 0)
		return 0;
	const struct node *node = tree_find(r->tree, found->path);
	if (!node->readable || node->stated.writable || tree_replaces(r->tree, found->path))
		return 0;
	/* A sandbox that was built in advance must not show an old copy. */
	resolver_stamp(r, &found->st);
	return resolver_allocated(r, strv_add(&r->tree->reowned, found->path));
}

int resolve_owners(struct resolver *r)
{
	const struct access_plan *plan = r->plan;
	/* ssh takes the home folder from the account, whatever HOME says. */
	const char *home = plan->account_home ? plan->account_home : plan->home;
	struct lister l = {.r = r, .add = add_if_roots};

	if (!plan->namespaces || plan->traits & TRAIT_NO_REOWNING || r->purpose < TREE_INSPECT ||
	    geteuid() == 0)
		return 0;
	for (const char *const *entry = owner_checked; *entry; entry++)
		if (**entry == '/' || home)
			TRY(resolve_matches(&l, **entry == '/' ? "/" : home,
					    strchr(*entry, '/') + 1));
	strv_sort_unique(&r->tree->reowned);
	return 0;
}
