/* Where a file system ignores letter case, ".GIT" has to be judged as ".git". */
#include <ctype.h>
#include <dirent.h>

#include "backend/linux/broker/broker.h"
#include "util/folder.h"
#include "util/resource_error.h"

/* Tries a name that is in the folder, or else in the folder above. In doubt the answer is yes. */
static bool ignores_case(const struct notification *notif, char *folder)
{
	do {
		AUTO_DIR *dir = folder_read(notif->root, folder[1] ? folder + 1 : ".", 0);
		char name[NAME_MAX + 1], *letter = "";
		struct stat st, other;

		for (const struct dirent *entry; !*letter && (entry = folder_next(dir));) {
			snprintf(name, sizeof(name), "%s", entry->d_name);
			for (letter = name; *letter && !isalpha((unsigned char)*letter);)
				letter++;
		}
		if (!dir || (*letter && fstatat(dirfd(dir), name, &st, AT_SYMLINK_NOFOLLOW) < 0))
			return true;
		if (*letter) {
			*letter ^= 'a' ^ 'A';
			return fstatat(dirfd(dir), name, &other, AT_SYMLINK_NOFOLLOW) == 0
				       ? same_file(&st, &other)
				       : is_resource_error(errno);
		}
	} while (path_up(folder));
	return true;
}

bool spelling_is_loose(const struct notification *notif, const char *path)
{
	char folder[PATH_MAX];

	return !path_parent(path, folder) || ignores_case(notif, folder);
}

/* Compares the first length bytes of two paths, which differ in the case of the last name. */
static bool name_one_file(const struct notification *notif, const char *path, const char *ruled,
			  size_t length)
{
	char a[PATH_MAX], b[PATH_MAX];
	struct stat a_st, b_st;

	snprintf(a, sizeof(a), "%.*s", (int)length, path);
	snprintf(b, sizeof(b), "%.*s", (int)length, ruled);
	const bool has_a = walk_look(notif, a, &a_st) == 0;
	const bool has_b = walk_look(notif, b, &b_st) == 0;
	if (has_a || has_b)
		return has_a && has_b && same_file(&a_st, &b_st);
	return path_up(a) && ignores_case(notif, a);
}

static void spell_as(const struct notification *notif, char *path, const char *ruled)
{
	for (size_t at = 0, length; path[at] && ruled[at]; at += length) {
		length = 1 + strcspn(path + at + 1, "/");
		if (strncasecmp(path + at, ruled + at, length) != 0 ||
		    (ruled[at + length] && ruled[at + length] != '/'))
			return;
		if (memcmp(path + at, ruled + at, length) == 0)
			continue;
		if (!name_one_file(notif, path, ruled, at + length))
			return;
		memcpy(path + at, ruled + at, length);
	}
}

/* The first node after low whose path does not start with the same length bytes. */
static size_t skip_alike(const struct rule_tree *tree, size_t low, size_t length)
{
	for (size_t high = tree->count; high - low > 1;) {
		const size_t middle = low + (high - low) / 2;

		if (strncmp(tree->nodes[middle].path, tree->nodes[low].path, length) == 0)
			low = middle;
		else
			high = middle;
	}
	return low + 1;
}

void spelling_match_rules(const struct notification *notif, char *path)
{
	const struct rule_tree *tree = &notif->run->tree;

	/* There are hundreds of rules, and nearly all differ by more than case. */
	for (size_t i = 0; i < tree->count;) {
		const char *ruled = tree->nodes[i].path;
		size_t same = 0;

		while (path[same] && path[same] == ruled[same])
			same++;
		if ((path[same] ^ ruled[same]) == ('a' ^ 'A'))
			spell_as(notif, path, tree->nodes[i++].path);
		else
			i = skip_alike(tree, i, same + 1);
	}
	for (size_t i = 0; i < tree->links.count; i++)
		spell_as(notif, path, tree->links.items[i]);
}
