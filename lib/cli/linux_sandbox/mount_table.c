#include "cli/linux_sandbox/mount_table.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "cli/linux_sandbox/linux_sandbox.h"

/* Mounting a folder inside itself doubles the table each time. */
static const size_t most_copies = 1 << 20;

/* A name ends at a slash too, so that part of a path can be looked up where it stands. */
static int by_name(const void *one, const void *other)
{
	const char *a = ((const struct place *)one)->name, *b = ((const struct place *)other)->name;

	for (; *a && *a != '/' && *a == *b; a++)
		b++;
	return (*a == '/' ? 0 : *a) - (*b == '/' ? 0 : *b);
}

static struct place *find_child(const struct place *parent, const char *name)
{
	struct place *const *found = tfind(&(struct place){.name = name}, &parent->index, by_name);

	return found ? *found : NULL;
}

static struct place *add_child(struct place *parent, const char *name)
{
	const size_t length = strcspn(name, "/");
	struct place *child = cli_need(calloc(1, sizeof(*child) + length + 1));

	child->name = memcpy(child + 1, name, length);
	child->next = parent->first;
	parent->first = child;
	cli_need(tsearch(child, &parent->index, by_name));
	return child;
}

static const char *next_slash(const char *path)
{
	return path + 1 + strcspn(path + 1, "/");
}

void table_look_up(struct place *root, const char *path, struct lookup *seen)
{
	const char *rest = path, *source;

	seen->place = root;
	seen->mount = NULL;
	for (const char *at = path; *at && (seen->place = find_child(seen->place, at + 1));) {
		at = next_slash(at);
		if (seen->place->source || seen->place->tmpfs) {
			seen->mount = seen->place;
			rest = at;
		}
	}
	source = seen->mount && seen->mount->source ? seen->mount->source : "";
	if (strlen(source) + strlen(rest) >= sizeof(seen->host))
		cli_fail(SBX_EINVAL, "the path is too long: %s", path);
	memcpy(stpcpy(seen->host, source), rest, strlen(rest) + 1);
}

struct place *table_reach(struct place *root, const char *path)
{
	for (; *path; path = next_slash(path)) {
		struct place *child = find_child(root, path + 1);

		root = child ? child : add_child(root, path + 1);
	}
	return root;
}

static void copy_children(const struct place *from, struct place *to, size_t length)
{
	static size_t copies;

	for (const struct place *child = from->first; child; child = child->next) {
		struct place *copy = add_child(to, child->name);

		if (++copies > most_copies || length >= PATH_MAX)
			cli_fail(SBX_EINVAL, "too many mounts lie inside the sources of others");
		copy->source = child->source ? cli_need(strdup(child->source)) : NULL;
		copy->tmpfs = child->tmpfs;
		copy_children(child, copy, length + 1 + strlen(child->name));
	}
}

struct place *table_mount(struct place *root, const char *source, const char *target,
			  const struct place *below)
{
	struct place made = {.source = source ? cli_need(strdup(source)) : NULL,
			     .tmpfs = !source,
			     .writable = !source};

	/* The mounts below are copied first, since the target may be among them, or above them. */
	if (below)
		copy_children(below, &made, strlen(target));
	struct place *place = table_reach(root, target);
	table_clear(place);
	made.name = place->name;
	made.next = place->next;
	*place = made;
	return place;
}

static void visit_from(const struct place *place, char *path, size_t length, table_visitor *visit,
		       void *context)
{
	if (place->source || place->tmpfs)
		visit(context, path, place);
	for (const struct place *child = place->first; child; child = child->next) {
		const size_t added = strlen(child->name) + 1;

		if (length + added >= PATH_MAX)
			cli_fail(SBX_EINVAL, "a mount's target is too long: %s", path);
		path[length] = '/';
		memcpy(path + length + 1, child->name, added);
		visit_from(child, path, length + added, visit, context);
	}
}

void table_visit(const struct place *root, table_visitor *visit, void *context)
{
	char path[PATH_MAX] = "";

	visit_from(root, path, 0, visit, context);
}

void table_clear(struct place *root)
{
	while (root->first) {
		struct place *child = root->first;

		root->first = child->next;
		tdelete(child, &root->index, by_name);
		table_clear(child);
		free(child);
	}
	free(root->source);
	root->source = NULL;
}
