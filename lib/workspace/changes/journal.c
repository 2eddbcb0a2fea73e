/* Writing and reading the lines of a set's journal. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "util/array.h"
#include "util/ascii.h"
#include "util/fd.h"
#include "util/folder.h"
#include "util/path.h"
#include "workspace/changes/set.h"

#define MAGIC "sbx-changes "
#define HEX_DIGITS DIGITS "abcdef"

enum {
	MOST_WORDS = 12,
	MOST_COMMAND_BYTES = 1000,
	OUTLINE_BYTES = 4096
};

const char *const set_origin_names[] = {"record", "stage", "undo", "apply", NULL};

static void put_text(struct buf *line, const char *text, size_t most)
{
	buf_add(line, " ", 1);
	for (size_t i = 0; text[i] && i < most; i++)
		if (text[i] > ' ' && text[i] <= '~' && text[i] != '%')
			buf_add(line, text + i, 1);
		else
			buf_addf(line, "%%%02x", (unsigned char)text[i]);
}

void set_put_image(struct set *set, const struct entry *entry, const struct image *image)
{
	buf_addf(&set->pending, "%s", image == &entry->before ? "before" : "after");
	put_text(&set->pending, set_show(set, entry->path), SIZE_MAX);
	buf_addf(&set->pending, " %c %o %u %u %" PRId64 " %ld %" PRIu64 " %" PRIx64 " %" PRIu64,
		 image->type, (unsigned int)image->mode, image->uid, image->gid,
		 (int64_t)image->mtime.tv_sec, image->mtime.tv_nsec, image->size, image->digest,
		 image->data);
	if (image->target)
		put_text(&set->pending, image->target, SIZE_MAX);
	buf_add(&set->pending, "\n", 1);
}

void set_put_flag(struct set *set, const char *word, const struct entry *entry)
{
	buf_addf(&set->pending, "%s", word);
	if (entry)
		put_text(&set->pending, set_show(set, entry->path), SIZE_MAX);
	buf_add(&set->pending, "\n", 1);
}

bool set_flush(struct set *set)
{
	AUTO_BUF lines = set->pending;

	set->pending = (struct buf){0};
	errno = ENOMEM;
	if (lines.failed)
		return false;
	for (size_t done = 0; done < lines.length;) {
		const ssize_t more = pwrite(set->journal, lines.data + done, lines.length - done,
					    set->length + (off_t)done);
		const int cause = errno;

		if (more < 0 && cause != EINTR) {
			if (ftruncate(set->journal, set->length) < 0)
				fd_close(&set->journal);
			errno = cause;
			return false;
		}
		done += more < 0 ? 0 : (size_t)more;
	}
	set->length += (off_t)lines.length;
	return true;
}

bool set_is_id(const char *text)
{
	return strspn(text, HEX_DIGITS) == CHANGES_ID_BYTES - 1 && !text[CHANGES_ID_BYTES - 1];
}

/* An id is the time in milliseconds, and a later set's is greater even if the clock went back. */
static bool make_folder(struct set *set, int home)
{
	uint64_t number = (uint64_t)set->created / 1000000;
	AUTO_STRV names = {0};

	if (!folder_list(home, ".", &names))
		return false;
	for (size_t i = 0; i < names.count; i++)
		if (set_is_id(names.items[i]) && strtoull(names.items[i], NULL, 16) >= number)
			number = strtoull(names.items[i], NULL, 16) + 1;
	for (;; number++) {
		snprintf(set->id, sizeof(set->id), "%012" PRIx64, number & 0xffffffffffff);
		if (mkdirat(home, set->id, S_IRWXU) == 0)
			return true;
		if (errno != EEXIST)
			return false;
	}
}

bool set_create(struct set *set, const char *home)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	set->created = (int64_t)in_nanoseconds(now);
	AUTO_FD top = folder_make(home, S_IRWXU) ? folder_open(AT_FDCWD, home) : -1;
	AUTO_FD dir = top >= 0 && make_folder(set, top) ? folder_open(top, set->id) : -1;
	AUTO_FREE char *folder = dir < 0 ? NULL : path_join(home, set->id);
	if (!folder)
		return false;
	buf_addf(&set->pending, MAGIC "%d\nset %s %" PRId64 " %s", SET_FORMAT,
		 set_origin_names[set->origin], set->created, *set->source ? set->source : "-");
	put_text(&set->pending, set->command ? set->command : "", MOST_COMMAND_BYTES);
	buf_add(&set->pending, "\n", 1);
	/* The journal gets its name once it is locked and can be read. */
	set->journal = fd_lift(openat(dir, "new", O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
	set->is_locked = set->journal >= 0 && flock(set->journal, LOCK_EX | LOCK_NB) == 0 &&
			 set_flush(set) && mkdirat(dir, SET_DATA, S_IRWXU) == 0 &&
			 (set->data = fd_lift(openat(dir, SET_DATA, FOLDER_FLAGS))) >= 0 &&
			 renameat(dir, "new", dir, SET_JOURNAL) == 0 &&
			 (set->folder = strdup(folder));
	if (!set->is_locked) {
		const int cause = errno;

		fd_close(&set->journal);
		fd_close(&set->data);
		buf_clear(&set->pending);
		set->length = 0;
		folder_remove(AT_FDCWD, folder, -1);
		errno = cause;
	}
	return set->is_locked;
}

static bool unescape(char *text)
{
	char *out = text;

	for (; *text; text++, out++) {
		*out = *text;
		if (*text != '%')
			continue;
		if (!char_is_in(text[1], HEX_DIGITS) || !char_is_in(text[2], HEX_DIGITS))
			return false;
		*out = (char)strtoul((char[]){text[1], text[2], '\0'}, NULL, 16);
		text += 2;
		if (!*out)
			return false;
	}
	*out = '\0';
	return true;
}

static bool read_image(struct set *set, char **words, size_t count, struct image *image)
{
	static const int bases[] = {8, 10, 10, 10, 10, 10, 16, 10};
	uint64_t n[ARRAY_SIZE(bases)];
	char *end;

	if (count < 9 || !char_is_in(words[0][0], "-fldpo") || words[0][1] ||
	    count != (words[0][0] == IMAGE_LINK ? 10 : 9))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(bases); i++) {
		n[i] = strtoull(words[i + 1], &end, bases[i]);
		if (*end || end == words[i + 1])
			return false;
	}
	if (n[0] > 07777 || n[4] > 999999999)
		return false;
	if (n[7] > set->last_data)
		set->last_data = n[7];
	return image_copy(image, &(struct image){(enum image_type)words[0][0],
						 (mode_t)n[0],
						 (uid_t)n[1],
						 (gid_t)n[2],
						 {(time_t)n[3], (long)n[4]},
						 n[5],
						 n[6],
						 n[7],
						 count == 10 ? words[9] : NULL});
}

static bool read_entry(struct set *set, char **words, size_t count)
{
	char joined[PATH_MAX];
	const char *path = strcmp(words[1], ".") == 0 ? set->workspace : joined;

	if (!path_join_into(joined, set->workspace, words[1]) || !path_is_tidy(path))
		return false;
	struct entry *entry = entries_get(&set->entries, path);
	if (!entry)
		return false;
	switch (strings_find(WORDS("before", "after", "same", "spent", "unspent", "shared"),
			     words[0])) {
	case 0:
		return read_image(set, words + 2, count - 2, &entry->before);
	case 1:
		entry->is_same = false;
		return read_image(set, words + 2, count - 2, &entry->after);
	case 2:
		return entry->is_same = true;
	case 3:
		return entry->is_spent = true;
	case 4:
		entry->is_spent = false;
		return true;
	case 5:
		return entry->is_shared = true;
	default:
		return false;
	}
}

static bool read_heading(struct set *set, char **words, size_t count)
{
	const int origin = count == 5 ? strings_find(set_origin_names, words[1]) : -1;

	if (origin < 0 || strcmp(words[0], "set") != 0)
		return false;
	set->origin = (enum set_origin)origin;
	set->created = strtoll(words[2], NULL, 10);
	if (set_is_id(words[3]))
		memcpy(set->source, words[3], sizeof(set->source));
	return (set->command = strdup(words[4]));
}

static bool read_line(struct set *set, char *line)
{
	char *words[MOST_WORDS];
	size_t count = 0;

	while (line && count < MOST_WORDS)
		if (!unescape(words[count++] = strsep(&line, " ")))
			return false;
	if (line)
		return false;
	if (!set->command)
		return read_heading(set, words, count);
	if (count > 1)
		return read_entry(set, words, count);
	if (strcmp(words[0], "ready") == 0)
		return set->is_ready = true;
	set->was_interrupted = strcmp(words[0], "interrupted") == 0;
	return set->is_ended = set->was_interrupted || strcmp(words[0], "end") == 0;
}

/* A last line without its newline was cut short by a kill, before the change that it is about. */
static bool read_journal(struct set *set, size_t most)
{
	AUTO_BUF text = {0};
	char *line, *end;

	for (ssize_t more = 1; more && text.length < most; buf_commit(&text, (size_t)more)) {
		const size_t room = most < 1 << 16 ? most : 1 << 16;
		char *at = buf_reserve(&text, room);

		errno = ENOMEM;
		if (!at || (more = fd_read(set->journal, at, room)) < 0)
			return false;
	}
	errno = EBADMSG;
	if (!string_starts(buf_text(&text), MAGIC))
		return false;
	const long format = strtol(text.data + strlen(MAGIC), &line, 10);
	errno = format > SET_FORMAT ? EPROTONOSUPPORT : EBADMSG;
	if (format != SET_FORMAT || *line++ != '\n')
		return false;
	for (; (end = strchr(line, '\n')) && (set->workspace || !set->command); line = end + 1) {
		*end = '\0';
		errno = 0;
		if (!read_line(set, line)) {
			errno = errno == ENOMEM ? ENOMEM : EBADMSG;
			return false;
		}
	}
	set->length = line - text.data;
	errno = EBADMSG;
	return set->command && (!set->is_locked || (size_t)set->length == text.length ||
				ftruncate(set->journal, set->length) == 0);
}

static int open_journal(struct set *set, const char *home, const char *id)
{
	set_clear(set);
	snprintf(set->id, sizeof(set->id), "%s", id);
	AUTO_FD dir = (set->folder = path_join(home, id)) ? folder_open(AT_FDCWD, set->folder) : -1;
	if (dir >= 0)
		set->journal = fd_lift(openat(dir, SET_JOURNAL, O_RDWR | O_NOFOLLOW | O_CLOEXEC));
	return set->journal < 0 ? -1 : fd_take(&dir);
}

bool set_load_outline(struct set *set, const char *home, const char *id)
{
	AUTO_FD dir = open_journal(set, home, id);

	return dir >= 0 && read_journal(set, OUTLINE_BYTES);
}

bool set_load(struct set *set, const char *home, const char *id, const char *workspace)
{
	AUTO_FD dir = open_journal(set, home, id);

	if (dir < 0 || !(set->workspace = strdup(workspace)))
		return false;
	set->is_locked = flock(set->journal, LOCK_EX | LOCK_NB) == 0;
	if ((!set->is_locked && errno != EWOULDBLOCK) || !read_journal(set, SIZE_MAX))
		return false;
	entries_sort(&set->entries);
	return (set->data = fd_lift(openat(dir, SET_DATA, FOLDER_FLAGS))) >= 0;
}
