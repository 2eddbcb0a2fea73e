/*
 * The built-in lists, followed to the places that they mean today. They are defaults, so an entry
 * that cannot be followed is no error: nothing can be reached by that name either.
 */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "access/builtin.h"
#include "access/resolver.h"
#include "util/array.h"
#include "util/glob.h"
#include "util/path.h"
#include "util/redact.h"
#include "util/resource_error.h"

struct lister {
	struct resolver *b;
	struct strv homes; /* canonical */
	const struct rule *rule;
	char mark;
};

static bool is_in_writable(const struct resolver *b, const char *path)
{
	return paths_closest(&b->write_paths, path);
}

/* A variable may be set to /dev/null, or to a folder that holds much else. */
static bool can_be_secret(const struct lister *l, const char *path)
{
	return !path_within(path, "/dev") && !path_within(path, "/proc") &&
	       !path_within(path, "/nix/store") && !paths_any_within(&l->homes, path);
}

static int add_place(struct lister *l, const char *path, bool exists, bool is_dir)
{
	const struct node node = {.exists = exists, .is_dir = is_dir};

	if (l->rule->kind == RULE_GUARD ? !is_in_writable(l->b, path) : !can_be_secret(l, path))
		return 0;
	return resolver_add_node(l->b, l->rule, path, node);
}

/* A command may have pointed such a link at a secret. Only a pattern's match is public by name. */
static bool is_stray_link(struct lister *l, const char *base, const char *path)
{
	const char *name = path_last(l->rule->path);
	const bool is_link = resolver_find_link(l->b, base, path);

	return resolver_follow(l->b, base, path, NULL) != 0 ||
	       (is_link &&
		(glob_fixed_length(name) < 0 || !glob_covers(name, path_last(l->b->found.path))));
}

static bool may_hold_credential(const char *path)
{
	static const char *const signs[] = {"@",     "auth", "cred",   "key",
					    "login", "pass", "secret", "token"};
	struct buf text = {0};
	bool found = !buf_add_file(&text, path, REDACT_MOST_BYTES) ||
		     strlen(buf_text(&text)) != text.length;

	for (size_t i = 0; !found && i < ARRAY_SIZE(signs); i++)
		found = strcasestr(buf_text(&text), signs[i]);
	buf_clear(&text);
	return found;
}

static int resolve_path(struct lister *l, const char *base, const char *path)
{
	struct resolver *b = l->b;
	const struct resolved *found = &b->found;
	struct strv links = {0};
	int cause = resolver_follow(b, base, path, &links),
	    rc = cause == ENOMEM ? error_nomem(b->err) : 0;
	const bool is_there = !cause && !found->missing;
	const bool applies = is_there || l->mark != MARK_IF_EXISTS;

	/* Ordinary permissions keep most users from the machine's own secrets, at no cost. */
	if (*l->rule->path == '/' && l->rule->source != FROM_STATE &&
	    (!is_there ||
	     (!resource_error_unless(&b->resource_error, access(found->path, R_OK) == 0) &&
	      errno == EACCES)))
		cause = EACCES;
	/* No copy can be shown there, and tools such as cargo stop at settings that they cannot
	 * read. */
	if (l->mark == MARK_ALWAYS_REDACTED && b->plan->traits & TRAIT_NO_REDACTION && is_there &&
	    !may_hold_credential(found->path))
		cause = EACCES;
	if (l->mark == MARK_EXCEPTION && links.count && is_stray_link(l, base, path))
		cause = EACCES;
	if (rc == 0 && !cause && applies)
		rc = add_place(l, found->path, is_there, is_there && S_ISDIR(found->st.st_mode));
	/* No engine can hold a link in place. */
	for (size_t i = 0; rc == 0 && applies && i < links.count; i++)
		if ((!(b->plan->traits & TRAIT_NO_LINK_PINS) || l->rule->source == FROM_SECRETS) &&
		    is_in_writable(b, links.items[i]) && !strv_add(&b->tree->links, links.items[i]))
			rc = error_nomem(b->err);
	/* A program that saves by rename turns a link into a file. */
	if (rc == 0 && applies && links.count && resolver_find_link(b, base, path))
		rc = add_place(l, found->path, false, false);
	strv_clear(&links);
	return rc;
}

static int resolve_matches(struct lister *l, const char *base, const char *path)
{
	const int fixed = glob_fixed_length(path);
	struct strv matches = {0};
	char folder[PATH_MAX];
	int rc = 0;

	if (fixed < 0)
		return resolve_path(l, base, path);
	if (snprintf(folder, sizeof(folder), "%s/%.*s", base, fixed, path) < PATH_MAX &&
	    !glob_expand(folder, path + fixed, &matches))
		resource_error_save(&l->b->resource_error, errno);
	/* A folder that cannot be listed is given as a match, and that is no exception. */
	for (size_t i = 0; rc == 0 && i < matches.count; i++)
		if (glob_covers(path + fixed, path_last(matches.items[i])))
			rc = resolve_path(l, "/", matches.items[i]);
	strv_clear(&matches);
	return rc;
}

static int resolve_in_variable(struct lister *l, const struct builtin_entry *entry)
{
	const size_t length = strlen(entry->variable);
	char base[PATH_MAX];
	int rc = 0;

	for (const char *const *at = strv_items(&l->b->plan->place); rc == 0 && *at; at++) {
		if (strncmp(*at, entry->variable, length) != 0 || (*at)[length] != '=')
			continue;
		if (!*entry->rest)
			rc = resolve_path(l, "/", *at + length + 1);
		else if (resolver_follow(l->b, "/", *at + length + 1, NULL) == 0 &&
			 path_join_into(base, "/", l->b->found.path))
			rc = resolve_matches(l, base, entry->rest);
	}
	return rc;
}

static int resolve_entry(struct lister *l, const struct builtin_entry *entry)
{
	char path[PATH_MAX];
	int rc = 0;

	if (*entry->path == '.' || *entry->path == '/')
		return resolve_matches(l, *entry->path == '.' ? l->b->tree->workspace : "/",
				       entry->rest);
	if (builtin_in_home(entry, "/", path))
		for (size_t i = 0; rc == 0 && i < l->homes.count; i++)
			rc = resolve_matches(l, l->homes.items[i], path + 1);
	return rc == 0 && *entry->variable ? resolve_in_variable(l, entry) : rc;
}

static size_t count_entries(const char *const *list)
{
	size_t count = 0;

	while (list[count])
		count++;
	return count;
}

size_t resolve_builtin_room(void)
{
	return count_entries(builtin_secrets) + count_entries(builtin_autorun) + 1;
}

static int resolve_list(struct lister *l, const char *const *list, struct rule model)
{
	const bool is_stated = model.source == FROM_SECRETS;
	struct rule_tree *tree = l->b->tree;
	struct builtin_entry entry;
	int rc = 0;

	for (; rc == 0 && *list; list++) {
		struct rule *rule = &tree->rules[tree->rule_count];

		if (!builtin_parse(l->b->plan, *list, &entry) ||
		    (is_stated && entry.mark == MARK_EXCEPTION))
			continue;
		tree->rule_count++;
		*rule = model;
		rule->path = entry.path;
		if (entry.mark == MARK_EXCEPTION)
			*rule = (struct rule){RULE_EXPOSE, FROM_BUILTIN, 0, -1, entry.path};
		else if (entry.mark == MARK_ALWAYS_REDACTED ||
			 (entry.mark == MARK_REDACTED && !is_stated))
			rule->kind = RULE_REDACT;
		l->rule = rule;
		l->mark = entry.mark;
		rc = resolve_entry(l, &entry);
	}
	return rc;
}

static int resolve_state(struct lister *l)
{
	struct rule_tree *tree = l->b->tree;
	struct rule *rule = &tree->rules[tree->rule_count++];

	*rule = (struct rule){RULE_HIDE, FROM_STATE, 0, -1, l->b->plan->state};
	l->rule = rule;
	l->mark = 0;
	return resolve_path(l, "/", rule->path);
}

static bool add_home(struct lister *l, const char *home)
{
	return !home || resolver_follow(l->b, "/", home, NULL) != 0 ||
	       strv_add(&l->homes, l->b->found.path);
}

/* Whether such a grant is in vain depends on the lists, which otherwise lead to no warning. */
static bool has_missing_grant(const struct resolver *b)
{
	for (size_t i = 0; i < b->grant_count; i++)
		if (b->grants[i].missing && b->grants[i].rule->kind == RULE_WRITE)
			return true;
	return false;
}

int resolve_builtin(struct resolver *b)
{
	const struct access_plan *plan = b->plan;
	struct lister l = {.b = b};
	int rc = 0;

	if (b->purpose < TREE_INSPECT && !has_missing_grant(b))
		return 0;
	if (!add_home(&l, plan->home) || !add_home(&l, plan->account_home))
		rc = error_nomem(b->err);
	strv_sort_unique(&l.homes);
	if (rc == 0 && plan->secrets != SECRETS_EXPOSED)
		rc = resolve_list(&l, builtin_secrets,
				  (struct rule){.kind = RULE_HIDE,
						.source = plan->secrets == SECRETS_DENIED
								  ? FROM_SECRETS
								  : FROM_BUILTIN,
						.line = (int)plan->secrets_line,
						.glob_at = -1});
	if (rc == 0 && plan->state)
		rc = resolve_state(&l);
	if (rc == 0 && plan->autorun && b->write_paths.count)
		rc = resolve_list(
			&l, builtin_autorun,
			(struct rule){.kind = RULE_GUARD, .source = FROM_BUILTIN, .glob_at = -1});
	strv_clear(&l.homes);
	return rc < 0 ? rc
		      : resolver_add_node(b, NULL, b->tree->workspace,
					  (struct node){.exists = true,
							.is_dir = true,
							.lifts = LIFTS_HIDING});
}
