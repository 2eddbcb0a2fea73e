/* Every file and every condition counts, whichever would win: a command can change some of them. */
#include "access/git/survey.h"

#include <errno.h>
#include <fnmatch.h>

#include "access/git/config.h"
#include "access/git/repository.h"
#include "util/ascii.h"
#include "util/env.h"
#include "util/folder.h"
#include "util/path.h"
#include "util/resolve.h"
#include "util/resource_error.h"

enum {
	MOST_DEPTH = 10, /* of includes, as in git */
	MOST_FILES = 1000
};

const char *const git_hook_names[] = {
#include "git-hooks.list"
	NULL,
};

/* Which of these git reads depends on where it is installed. */
static const char *const system_configs[] = {
	"/etc/gitconfig",
#ifdef __APPLE__
	"/opt/homebrew/etc/gitconfig",
	"/usr/local/etc/gitconfig",
#endif
	NULL,
};
static const char *const system_templates[] = {"/usr/share/git-core/templates",
					       "/usr/local/share/git-core/templates", NULL};

struct reader {
	struct git_survey *survey;
	const char *top;
	const char *folder; /* that of the file being read */
	bool trusted;	    /* the command cannot write that file */
	int depth, *files;
};

static bool is_writable(const struct git_survey *s, const char *path)
{
	return tree_find(s->tree, path)->writable;
}

/* A command may take away its own permission to read a file, and give it back later. */
static void save_error(struct git_survey *s, const char *path, int error)
{
	if (is_resource_error(error) ||
	    (error && error != ENOENT && error != ENOTDIR && error != ELOOP &&
	     error != ENAMETOOLONG && is_writable(s, path)))
		s->error = error;
}

static void add(struct git_survey *s, struct strv *list, const char *path)
{
	if (!strv_merge(list, WORDS(path)))
		s->error = ENOMEM;
}

/* Resolves a path into PATH_MAX bytes. */
static bool follow(struct git_survey *s, const char *base, const char *path, struct strv *links,
		   char *place)
{
	struct resolved found;
	int error = resolve(base, path, &(struct resolve_options){.links = links}, &found);

	save_error(s, error ? base : found.path, error ? error : found.error);
	return !error && path_join_into(place, "/", found.path);
}

/* As follow(), and adds the links on the way as sources. */
static bool add_links(struct git_survey *s, const char *base, const char *path, char *place)
{
	AUTO_STRV links = {0};
	const bool found = follow(s, base, path, &links, place);

	if (!strv_merge(&s->sources, strv_items(&links)))
		s->error = ENOMEM;
	return found;
}

static void add_file(struct git_survey *s, const char *base, const char *path)
{
	char place[PATH_MAX];

	if (add_links(s, base, path, place))
		add(s, &s->sources, place);
}

/* A link in the place of one of git's own files leads to a source. */
static bool is_link(struct git_survey *s, const char *folder, const char *name)
{
	char path[PATH_MAX];
	struct stat st;

	if (path_join_into(path, folder, name) && lstat(path, &st) == 0)
		return S_ISLNK(st.st_mode);
	save_error(s, folder, errno);
	return false;
}

static void add_linked_hooks(struct git_survey *s, const char *hooks)
{
	AUTO_DIR *dir = folder_read(AT_FDCWD, hooks, 0);

	for (const struct dirent *entry; (entry = folder_next(dir));)
		if (entry->d_type != DT_REG && is_link(s, hooks, entry->d_name))
			add_file(s, hooks, entry->d_name);
	save_error(s, hooks, errno);
}

static void add_hooks(struct git_survey *s, const char *top, const char *path)
{
	char hooks[PATH_MAX];

	if (!add_links(s, top ? top : "/", path, hooks))
		return;
	if (path_within(top ? top : s->tree->workspace, hooks)) {
		for (const char *const *name = git_hook_names; *name; name++)
			add_file(s, hooks, *name);
		return;
	}
	add_linked_hooks(s, hooks);
	/* Husky's hooks run the scripts in the folder above. */
	if (fnmatch("*/.husky/_", hooks, 0) == 0)
		path_up(hooks);
	add(s, &s->sources, hooks);
}

static void add_template(struct git_survey *s, const char *path)
{
	char place[PATH_MAX];

	if (path && path[0] == '/' && follow(s, "/", path, NULL, place) && !is_writable(s, place))
		add(s, &s->templates, place);
}

static void read_config(struct reader reader, const char *base, const char *name);

static bool visit(void *context, const char *key, const char *value)
{
	const struct reader *r = context;
	const char *home = r->survey->tree->plan->home;
	char path[PATH_MAX];

	if (!value || !value[0])
		return true;
	if (home && string_starts(value, "~/") &&
	    path_join_into(path, home, value + 1 + strspn(value + 1, "/")))
		value = path;
	if (strcmp(key, "core.hookspath") == 0 && (r->top || value[0] == '/')) {
		add_hooks(r->survey, r->top, value);
	} else if (strcmp(key, "init.templatedir") == 0 && value[0] == '/') {
		add_file(r->survey, "/", value);
		add_template(r->survey, r->trusted ? value : NULL);
	} else if (strcmp(key, "include.path") == 0 || fnmatch("includeif.*.path", key, 0) == 0) {
		add_file(r->survey, r->folder, value);
		read_config(*r, r->folder, value);
	}
	return true;
}

static void parse(struct reader *reader, const struct buf *text)
{
	if (!git_config_parse(text, visit, reader) && errno == ENOMEM)
		reader->survey->error = ENOMEM;
}

/* A relative include starts from the folder that names the file, even if the file is a link. */
static void read_config(struct reader reader, const char *base, const char *name)
{
	struct git_survey *s = reader.survey;
	char path[PATH_MAX], place[PATH_MAX];
	AUTO_BUF text = {0};

	if (reader.depth++ > MOST_DEPTH || !path_join_into(path, base, name))
		return;
	const int error = ++*reader.files > MOST_FILES ? EFBIG : git_read_path(path, &text);
	if (error == ENOENT || !follow(s, "/", path, NULL, place))
		return;
	save_error(s, place, error);
	reader.trusted &= !is_writable(s, place);
	reader.folder = place;
	if (!error && path_up(path) && follow(s, "/", path, NULL, place))
		parse(&reader, &text);
}

static void read_users_configs(const struct reader *reader)
{
	const struct access_plan *plan = reader->survey->tree->plan;
	const char *const *env = strv_items(&plan->place);
	const char *path = env_get(env, "XDG_CONFIG_HOME");

	if (path && path[0] == '/')
		read_config(*reader, path, "git/config");
	for (const char *const *name = WORDS("GIT_CONFIG_SYSTEM", "GIT_CONFIG_GLOBAL"); *name;
	     name++)
		if ((path = env_get(env, *name)) && path[0] == '/')
			read_config(*reader, "/", path);
	for (const char *const *file = system_configs; *file; file++)
		read_config(*reader, "/", *file);
	if (plan->home) {
		read_config(*reader, plan->home, ".gitconfig");
		read_config(*reader, plan->home, ".config/git/config");
	}
	add_template(reader->survey, env_get(env, "GIT_TEMPLATE_DIR"));
}

/* Where a .git or a commondir file leads, into PATH_MAX bytes. */
static bool follow_pointer(struct git_survey *s, const char *file, const char *prefix, char *place)
{
	char base[PATH_MAX], path[PATH_MAX];

	save_error(s, file, git_pointer_text(file, prefix, path));
	return path[0] && path_parent(file, base) && follow(s, base, path, NULL, place);
}

static void read_own_config(const struct reader *reader, const char *folder, const char *name)
{
	if (is_link(reader->survey, folder, name))
		add_file(reader->survey, folder, name);
	read_config(*reader, folder, name);
}

static void read_repository(struct reader reader, const char *git)
{
	struct git_survey *s = reader.survey;
	char own[PATH_MAX], common[PATH_MAX], path[PATH_MAX];

	if (!follow_pointer(s, git, "gitdir: ", own) && !follow(s, "/", git, NULL, own))
		return;
	if (!path_join_into(path, own, "commondir") || !follow_pointer(s, path, "", common))
		path_join_into(common, "/", own);
	reader.trusted = false;
	read_own_config(&reader, common, "config");
	read_own_config(&reader, own, "config.worktree");
	if (is_link(s, common, "hooks"))
		add_hooks(s, common, "hooks");
	else if (path_join_into(path, common, "hooks"))
		add_linked_hooks(s, path);
	/* A template's settings may be copied in at any time. */
	reader.folder = common;
	for (size_t i = 0; is_writable(s, common) && i < s->templates.count; i++) {
		AUTO_BUF text = {0};

		if (path_join_into(path, s->templates.items[i], "config") &&
		    !resource_error_save(&s->error, git_read_path(path, &text)))
			parse(&reader, &text);
	}
}

void git_survey(struct git_survey *survey, const char *top, const char *git)
{
	const struct reader reader = {
		.survey = survey, .top = top, .trusted = true, .files = &(int){0}};

	read_users_configs(&reader);
	for (const char *const *path = system_templates; *path; path++)
		if (!is_writable(survey, *path))
			add(survey, &survey->templates, *path);
	if (git)
		read_repository(reader, git);
}

void git_survey_clear(struct git_survey *survey)
{
	strv_clear(&survey->sources);
	strv_clear(&survey->templates);
	survey->error = 0;
}
