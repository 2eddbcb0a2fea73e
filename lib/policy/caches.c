/* The keys `caches` and `state`, as rules and as the variables that lead tools to their caches. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "access/rule.h"
#include "policy/compile.h"
#include "util/array.h"
#include "util/env.h"
#include "util/path.h"
#include "util/resolve.h"
#include "util/resource_error.h"
#include "util/sha256.h"
#include "workspace/address.h"
#include "workspace/cache.h"
#include "workspace/mirror.h"

static const char *const lines[] = {
#include "caches.list"
};

enum {
	WORD_BYTES = 64,
	SETTINGS_BYTES = 1 << 20
};

/* A line of the list, on this host. */
struct tool {
	char mark; /* "+" or "?" before the name, or 0 */
	char name[WORD_BYTES], variable[WORD_BYTES];
	const char *option; /* the part of the variable that holds the path, or "" */
	const char *words;  /* the rest of the line */
	bool is_moved;	    /* by a variable or a setting */
	char spelled[PATH_MAX];
	struct resolved place;
};

struct fitter {
	const sbx_policy *policy;
	const struct host *host;
	const struct strv *own;
	struct sandbox_plan *plan;
	struct strv *env;
	struct resolved workspace;
	char files[PATH_MAX]; /* the folder of the workspace's caches, or empty */
	bool uses_files;
	int resource_error;
};

int64_t policy_caches(const sbx_policy *policy)
{
	if (policy_states(policy, KEY_CACHES) && !policy_is_unconfined(policy))
		return policy_number(policy, KEY_CACHES);
	if (policy_number(policy, KEY_MODE) != MODE_WORKSPACE_WRITE)
		return CACHES_NONE;
	return policy_states(policy, KEY_READ) ? CACHES_NONE : CACHES_PRIVATE;
}

int policy_locate_state(const sbx_policy *policy, const struct host *host, char **state,
			sbx_error **err)
{
	const char *moved = env_get(strv_items(&host->env), "XDG_STATE_HOME");
	const char *cache = env_get(strv_items(&host->env), "XDG_CACHE_HOME");

	*state = NULL;
	if (policy_states(policy, KEY_STATE))
		return host_expand(host, policy, KEY_STATE, policy->settings[KEY_STATE].values,
				   host->workspace, state, err);
	if (moved && *moved == '/')
		*state = path_join(moved, "sbx");
	else if (host->home)
		*state = path_join(host->home, ".local/state/sbx");
	else
		return 0;
	/* An outer libsbx has closed that folder, but for the caches that it gives its command. */
	if (*state && cache && path_within(cache, *state)) {
		free(*state);
		*state = path_join(cache, "sbx");
	}
	return *state ? 0 : error_nomem(err);
}

/* Not under a policy's `state`, since whoever opens a sandbox has only its name. */
int policy_locate_addresses(const struct host *host, char **folder, sbx_error **err)
{
	AUTO_FREE char *state = NULL;

	*folder = NULL;
	TRY(policy_locate_state(&(sbx_policy){0}, host, &state, err));
	return !state || (*folder = path_join(state, ADDRESS_FOLDER)) ? 0 : error_nomem(err);
}

/* Copies a word into WORD_BYTES, and gives the next. */
static const char *take_word(const char *text, char *word)
{
	const size_t length = strcspn(text, " ");

	snprintf(word, WORD_BYTES, "%.*s", (int)length, text);
	return text + length + strspn(text + length, " ");
}

/* The part of a variable's value that is the path, or NULL. Of several options the last counts. */
static const char *find_path(const char *value, const char *option, int *length)
{
	const char *path = *option ? NULL : value;

	for (const char *at = value; at && *option && (at = strstr(at, option));)
		path = at += strlen(option);
	if (path)
		*length = (int)strcspn(path, *option ? " \t\n" : ":");
	return path && *length ? path : NULL;
}

/* The value of a line KEY=VALUE, or of an element if the key starts with "<". The last counts. */
static char *find_setting(char *text, const char *key)
{
	char *value = NULL, *rest, *end;

	for (char *at = text; (at = strstr(at, "<!--")) && (end = strstr(at, "-->"));)
		memset(at, ' ', (size_t)(end - at));
	for (char *at = strtok_r(text, "\r\n", &rest); at; at = strtok_r(NULL, "\r\n", &rest)) {
		at = *key == '<' ? strstr(at, key) : at + strspn(at, " \t");
		if (!at || strncmp(at, key, strlen(key)) != 0)
			continue;
		at += strlen(key) + strspn(at + strlen(key), " \t");
		if (*at != '=' && *at != '>')
			continue;
		value = at + 1 + strspn(at + 1, " \t\"'");
		for (end = value + strcspn(value, "<\"'"); end > value && strchr(" \t", end[-1]);)
			end--;
		*end = '\0';
	}
	return value;
}

/* Reads ~/FILE:KEY. A file in the workspace would let one run choose what the next one opens. */
static bool spell_setting(struct fitter *f, char *word, struct tool *tool)
{
	char path[PATH_MAX], *key = strchr(word, ':'), *value = NULL;
	AUTO_BUF text = {0};
	struct stat st;

	*key++ = '\0';
	if (f->host->home && path_join_into(path, f->host->home, word + 2) &&
	    resource_error_unless(&f->resource_error, stat(path, &st) == 0) &&
	    S_ISREG(st.st_mode) &&
	    resource_error_unless(&f->resource_error, buf_add_file(&text, path, SETTINGS_BYTES)) &&
	    text.length)
		value = find_setting(text.data, key);
	if (value && strings_match(WORDS("~/*", "${HOME}/*", "${user.home}/*"), value, 0))
		tool->is_moved =
			path_join_into(tool->spelled, f->host->home, strchr(value, '/') + 1);
	else if (value && *value && !strchr(value, '$'))
		tool->is_moved = snprintf(tool->spelled, PATH_MAX, "%s", value) < PATH_MAX;
	return tool->is_moved;
}

static bool spell(struct fitter *f, char *word, struct tool *tool)
{
	char *rest = word + strcspn(word, "/"), base[PATH_MAX];
	int length = 0;

	if (strchr(word, ':'))
		return spell_setting(f, word, tool);
	if (*rest)
		*rest++ = '\0';
	if (*word == '~')
		return f->host->home && path_join_into(tool->spelled, f->host->home, rest);
	const char *value = *word == '$' ? env_get(strv_items(&f->host->env), word + 1) : NULL;
	const char *path = find_path(value, tool->option, &length);
	tool->is_moved = path;
	return path && snprintf(base, sizeof(base), "%.*s", length, path) < PATH_MAX &&
	       (*rest ? path_join_into(tool->spelled, base, rest)
		      : snprintf(tool->spelled, PATH_MAX, "%s", base) > 0);
}

/* A relative path, or a word such as "off", is left to the tool. */
static bool find_tool(struct fitter *f, const char *line, struct tool *tool)
{
	char word[WORD_BYTES], *colon;
	bool found = false;

	tool->mark = (char)(strchr("+?", *line) ? *line++ : 0);
	tool->words = take_word(take_word(line, tool->name), tool->variable);
	colon = strchr(tool->variable, ':');
	tool->option = colon ? colon + 1 : "";
	if (colon)
		*colon = '\0';
	for (const char *next = tool->words; !found && *next;) {
		next = take_word(next, word);
		tool->is_moved = false;
		found = spell(f, word, tool);
	}
	return found && *tool->spelled == '/' &&
	       !resource_error_save(&f->resource_error,
				    resolve("/", tool->spelled, NULL, &tool->place)) &&
	       tool->place.path[1] && (tool->mark != '?' || tool->is_moved || !tool->place.missing);
}

/* Nothing is made in another user's folder, as under sudo, nor in a missing home folder. */
static bool can_make(struct fitter *f, const struct resolved *place)
{
	const char *home = f->host->home;
	char known[PATH_MAX];

	snprintf(known, sizeof(known), "%.*s", place->known ? (int)place->known : 1, place->path);
	return S_ISDIR(place->st.st_mode) && (!place->missing || place->error == ENOENT) &&
	       (place->st.st_uid == geteuid() ||
		(place->missing && (place->st.st_mode & S_ISVTX))) &&
	       resource_error_unless(&f->resource_error, access(known, W_OK | X_OK) == 0) &&
	       !(place->missing && home && path_within(place->path, home) &&
		 !resource_error_unless(&f->resource_error, access(home, F_OK) == 0));
}

/* Makes so many bytes of a rule's path, or with -1 all, absolute. path has PATH_MAX bytes. */
static bool spell_rule(const struct fitter *f, const struct rule *rule, int length, char *path)
{
	char text[PATH_MAX];

	snprintf(text, sizeof(text), "%.*s", length, strcmp(rule->path, ".") ? rule->path : "");
	if (!path_join_into(path, f->workspace.path, text))
		return false;
	for (size_t end = strlen(path); end > 1 && path[end - 1] == '/';)
		path[--end] = '\0';
	return true;
}

/* The text of the rules is enough to choose a place. The rule tree decides on access. */
static bool is_under(const struct fitter *f, enum rule_kind kind, const char *real,
		     const char *spelled)
{
	char path[PATH_MAX];
	struct rule rule;

	for (size_t i = 0; i < f->plan->access.rule.count; i++)
		if (rule_parse(f->plan->access.rule.items[i], &rule) && rule.kind == kind &&
		    rule.source != FROM_TMP && spell_rule(f, &rule, -1, path) &&
		    (path_within(real, path) || path_within(spelled, path)))
			return true;
	return false;
}

/* A hash of the rules that close anything in the host's caches, in any order, or 0. */
static uint64_t hash_closed(struct fitter *f)
{
	uint64_t hash = policy_states(f->policy, KEY_READ);
	const enum rule_kind opens = hash ? RULE_READ : RULE_DENY;
	AUTO_STRV places = {0};
	char path[PATH_MAX];
	struct resolved real;
	struct rule rule;
	struct tool tool;

	for (size_t i = 0, line = 0; i < f->plan->access.rule.count; i++) {
		if (!rule_parse(f->plan->access.rule.items[i], &rule) ||
		    (rule.kind != RULE_DENY && rule.kind != opens) ||
		    !spell_rule(f, &rule, rule.glob_at, path) ||
		    resource_error_save(&f->resource_error, resolve("/", path, NULL, &real)))
			continue;
		for (; line < ARRAY_SIZE(lines); line++)
			if (find_tool(f, lines[line], &tool) &&
			    !(strv_add(&places, tool.spelled) &&
			      strv_add(&places, tool.place.path)))
				f->resource_error = ENOMEM;
		strv_sort_unique(&places);
		if (paths_closest(&places, path) || paths_closest(&places, real.path) ||
		    paths_any_within(&places, real.path))
			hash += sha256_prefix(real.path) + (sha256_prefix(rule.path) ^ rule.kind);
	}
	return hash;
}

/* Fills in files, or else says what is wrong with the folder for state. */
static const char *locate_files(struct fitter *f)
{
	const char *const spelled = f->plan->access.state;
	AUTO_STRV links = {0};
	const struct resolve_options options = {.links = &links};
	struct resolved state;
	const bool found = spelled && !resource_error_save(&f->resource_error,
							   resolve("/", spelled, &options, &state));
	bool is_planted = false;

	for (const char *const *link = strv_items(&links); *link; link++)
		is_planted |= path_within(*link, f->workspace.path) ||
			      is_under(f, RULE_WRITE, *link, *link);
	if (found && !is_planted && can_make(f, &state) &&
	    !is_under(f, RULE_DENY, state.path, spelled) &&
	    !is_under(f, RULE_PROTECT, state.path, spelled) &&
	    resource_error_unless(&f->resource_error, cache_locate(state.path, f->workspace.path,
								   hash_closed(f), f->files)))
		return NULL;
	*f->files = '\0';
	return is_planted ? "lies behind a link that a command could have planted"
			  : "cannot be written";
}

static bool set_variable(struct fitter *f, const struct tool *tool, const char *path)
{
	AUTO_BUF value = {0};

	if (!f->env)
		return true;
	const char *old = env_get(strv_items(f->env), tool->variable);
	if (*tool->option)
		buf_addf(&value, "%s%s%s%s", old ? old : "", old ? " " : "", tool->option, path);
	else
		buf_addf(&value, "%s%s", path, old ? old + strcspn(old, ":") : "");
	return !value.failed && env_set(f->env, tool->variable, value.data);
}

static bool share(struct fitter *f, const struct tool *tool)
{
	char word[WORD_BYTES], path[PATH_MAX + WORD_BYTES];
	const char *parts = strchr(tool->words, '=');

	for (const char *next = parts ? parts : "="; *next;) {
		next = take_word(next, word);
		snprintf(path, sizeof(path), "%s/%s", tool->spelled, word + 1);
		if (!policy_add_rule(f->plan, RULE_WRITE, FROM_SHARED_CACHE, path))
			return false;
	}
	return true;
}

static bool keep_private(struct fitter *f, const struct tool *tool)
{
	const bool is_cold = strstr(tool->words, "!*");
	struct strv *mirror = &f->plan->mirror;
	char name[2 * WORD_BYTES], path[PATH_MAX];

	/* Only the broker can show the host's downloads there, and a build may need them. */
	if (!*f->files || (!f->plan->access.broker && !is_cold && !strchr(tool->words, '@') &&
			   !tool->place.missing && tool->mark != '+'))
		return true;
	snprintf(name, sizeof(name), "/%s", tool->name);
	if (tool->is_moved)
		snprintf(name, sizeof(name), "/%s-%08" PRIx32, tool->name,
			 (uint32_t)sha256_prefix(tool->place.path));
	if (!path_join_into(path, f->files, name + 1) ||
	    strpbrk(path, *tool->option ? " \t\n*?[" : ":"))
		return true;
	f->uses_files = true;
	return set_variable(f, tool, path) &&
	       (is_cold || strings_find(strv_items(mirror), name) >= 0 ||
		(strv_add(mirror, name) && strv_add(mirror, tool->place.path) &&
		 strv_addf(mirror, "%c%s", tool->mark == '+' ? MIRROR_ALWAYS : '-',
			   tool->words + strcspn(tool->words, "!^@"))));
}

static bool fit_tool(struct fitter *f, const struct tool *tool)
{
	if (policy_sets_variable(f->policy, tool->variable) ||
	    !policy_may_add_variable(f->policy, tool->variable) ||
	    (f->own && env_names(f->own, tool->variable)))
		return true;
	if (is_under(f, RULE_WRITE, tool->place.path, tool->spelled))
		return !mirror_find(f->plan, tool->place.path) ||
		       set_variable(f, tool, tool->spelled);
	/* No folder is made in the home folder for a tool that the user may not have. */
	if (policy_caches(f->policy) == CACHES_SHARED &&
	    (!tool->place.missing || tool->is_moved || tool->mark == '+') &&
	    can_make(f, &tool->place))
		return share(f, tool);
	return keep_private(f, tool);
}

bool policy_fit_caches(const sbx_policy *policy, const struct host *host, const struct strv *own,
		       struct sandbox_plan *plan, struct strv *env, struct strv *warnings)
{
	struct fitter f = {.policy = policy, .host = host, .own = own, .plan = plan, .env = env};
	struct tool tool;
	bool ok = true;

	if (policy_caches(policy) == CACHES_NONE ||
	    resource_error_save(&f.resource_error,
				resolve("/", plan->access.workspace, NULL, &f.workspace)))
		return !f.resource_error;
	const char *why = locate_files(&f);
	if (why && warnings &&
	    (policy_states(policy, KEY_STATE) || policy_asks(policy, KEY_CACHES)) &&
	    policy_caches(policy) == CACHES_PRIVATE)
		ok = strv_addf(warnings,
			       "caches: none is in force, since the folder for `state` %s", why);
	for (size_t i = 0; ok && i < ARRAY_SIZE(lines); i++)
		if ((*f.files || policy_caches(policy) == CACHES_SHARED) &&
		    find_tool(&f, lines[i], &tool))
			ok = fit_tool(&f, &tool);
	return ok && !f.resource_error &&
	       (!f.uses_files || ((plan->access.cache = strdup(f.files)) &&
				  policy_add_rule(plan, RULE_WRITE, FROM_CACHE, f.files)));
}
