/* Parsing Bazel's flags. getopt() could not tell the two forms of -D apart. */
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/linux_sandbox/linux_sandbox.h"

/* An @file may name others, and so itself. */
enum {
	MOST_NESTING = 16,
	MOST_FILES = 4096
};

struct parser {
	struct bazel_args *args;
	bazel_reader *reader;
	void *context;
	struct words words;
	size_t next;
	char previous; /* the last flag */
};

CLI_PRINTF(2) static bool refuse(struct parser *p, const char *format, ...)
{
	va_list list;

	va_start(list, format);
	vsnprintf(p->args->problem, sizeof(p->args->problem), format, list);
	va_end(list);
	return false;
}

static bool add(struct parser *p, struct words *words, const char *word)
{
	if (words->count + 1 >= words->room) {
		size_t room = 2 * words->room + 16;
		const char **items = realloc(words->items, room * sizeof(*items));

		if (!items)
			return refuse(p, "out of memory");
		words->items = items;
		words->room = room;
	}
	words->items[words->count++] = word;
	words->items[words->count] = NULL;
	return true;
}

static bool expand(struct parser *p, const char *word, int depth)
{
	if (word[0] != '@')
		return add(p, &p->words, word);
	if (depth == MOST_NESTING || p->args->files.count == MOST_FILES)
		return refuse(p, "too many files of arguments at %s", word);
	char *text = p->reader(p->context, word + 1);
	if (!text)
		return refuse(p, "cannot read %.180s: %s", word, strerror(errno));
	if (!add(p, &p->args->files, text)) {
		free(text);
		return false;
	}
	while (text) {
		const char *line = strsep(&text, "\n");

		if (*line && !expand(p, line, depth + 1))
			return false;
	}
	return true;
}

/* Bazel ignores what follows the digits, so that 1.5 is 1. */
static bool seconds(struct parser *p, char flag, const char *value, int *slot)
{
	char *end;
	long long number = strtoll(value, &end, 10);

	if (end == value || number < 0 || number > INT_MAX)
		return refuse(p, "-%c needs a number of seconds, not \"%s\"", flag, value);
	*slot = (int)number;
	return true;
}

static bool either(struct parser *p, char flag, char *slot)
{
	if (*slot && *slot != flag)
		return refuse(p, "-%c cannot be combined with -%c", flag, *slot);
	*slot = flag;
	return true;
}

static bool take_value(struct parser *p, char flag, const char *value)
{
	struct bazel_args *args = p->args;
	/* The flags that may be given only once, and where the value of each goes. */
	static const char once[] = "WhlLSD";
	const char **slots[] = {&args->working_dir, &args->root,       &args->stdout_file,
				&args->stderr_file, &args->stats_file, &args->debug_file};

	if (strchr("WhCDweMm", flag) && value[0] != '/')
		return refuse(p, "-%c needs an absolute path, not \"%s\"", flag, value);
	if (strchr(once, flag)) {
		const char **slot = slots[strchr(once, flag) - once];

		if (*slot)
			return refuse(p, "-%c may be given only once", flag);
		*slot = value;
		args->debug |= flag == 'D';
		return true;
	}
	switch (flag) {
	case 'C':
		args->cgroup = value;
		return true;
	case 'T':
		return seconds(p, flag, value, &args->timeout);
	case 't':
		return seconds(p, flag, value, &args->kill_delay);
	case 'w':
		return add(p, &args->writable, value);
	case 'e':
		return add(p, &args->tmpfs, value);
	case 'M':
		return add(p, &args->sources, value) && add(p, &args->targets, value);
	default:
		if (p->previous != 'M')
			return refuse(p, "-m must come right after an -M");
		args->targets.items[args->targets.count - 1] = value;
		return true;
	}
}

static bool take_switch(struct parser *p, char flag)
{
	struct bazel_args *args = p->args;

	switch (flag) {
	case 'n':
	case 'N':
		return either(p, flag, &args->network);
	case 'R':
	case 'U':
		return either(p, flag, &args->user);
	case 'D':
		return args->debug = true;
	case 'H':
		return args->localhost = true;
	case 'P':
		return args->tty_group = true;
	case 'p':
		return args->outlive_parent = true;
	case 'i':
		return args->sigint_terminates = true;
	default:
		return refuse(p, "unknown flag -%c", flag);
	}
}

/*
 * In Bazel 4 -D takes nothing, and what follows may be the program. Since the file is emptied, a
 * word is taken for it only where flags go on up to a "--".
 */
static bool debug_file_follows(const struct parser *p, const char *attached)
{
	const char *const *word = p->words.items + p->next;

	if (*attached)
		return *attached == '/';
	if (!word[0] || word[0][0] != '/' || !word[1] || word[1][0] != '-')
		return false;
	while (*word && strcmp(*word, "--") != 0)
		word++;
	return *word != NULL;
}

static bool take_flags(struct parser *p, const char *letters)
{
	while (*letters) {
		const char flag = *letters++;
		const char *value = NULL;

		if (strchr("WhClLSTtweMm", flag) ||
		    (flag == 'D' && debug_file_follows(p, letters))) {
			value = *letters ? letters : p->words.items[p->next++];
			if (!value)
				return refuse(p, "-%c needs an argument", flag);
			letters = "";
		}
		if (!(value ? take_value(p, flag, value) : take_switch(p, flag)))
			return false;
		p->previous = flag;
	}
	return true;
}

bool bazel_parse(const char *const *argv, bazel_reader *reader, void *context,
		 struct bazel_args *args)
{
	struct parser p = {.args = args, .reader = reader, .context = context};
	bool ok = true, flags_ended = false;

	*args = (struct bazel_args){0};
	for (; ok && *argv && strcmp(*argv, "--") != 0; argv++)
		ok = expand(&p, *argv, 0);
	for (; ok && *argv; argv++)
		ok = add(&p, &p.words, *argv);
	/* As with GNU getopt(), flags may stand among the command's words until "--". */
	while (ok && p.next < p.words.count) {
		const char *word = p.words.items[p.next++];

		if (flags_ended || word[0] != '-' || !word[1])
			ok = add(&p, &args->command, word);
		else if (strcmp(word, "--") == 0)
			flags_ended = true;
		else
			ok = take_flags(&p, word + 1);
	}
	free(p.words.items);
	return ok && (args->command.count || refuse(&p, "no command to run"));
}

void bazel_args_clear(struct bazel_args *args)
{
	for (size_t i = 0; i < args->files.count; i++)
		free((char *)args->files.items[i]);
	free(args->files.items);
	free(args->writable.items);
	free(args->tmpfs.items);
	free(args->command.items);
	free(args->sources.items);
	free(args->targets.items);
	*args = (struct bazel_args){0};
}
