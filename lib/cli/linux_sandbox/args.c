/* Parsing Bazel's flags. getopt() could not tell the two forms of -D apart. */
#include <errno.h>
#include <limits.h>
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
	struct words words;
	size_t next;
	char previous; /* the last flag */
};

static void add(struct words *words, const char *word)
{
	if (words->count + 1 >= words->room) {
		words->room = 2 * words->room + 16;
		words->items = cli_need(realloc(words->items, words->room * sizeof(*words->items)));
	}
	words->items[words->count++] = word;
	words->items[words->count] = NULL;
}

static void expand(struct parser *p, const char *word, int depth)
{
	if (word[0] != '@') {
		add(&p->words, word);
		return;
	}
	if (depth == MOST_NESTING || p->args->files.count == MOST_FILES)
		cli_fail(SBX_EINVAL, "too many files of arguments at %s", word);
	char *text = p->reader(word + 1);
	if (!text)
		cli_fail(SBX_EINVAL, "cannot read %.180s: %s", word, strerror(errno));
	add(&p->args->files, text);
	for (const char *line; (line = strsep(&text, "\n"));)
		if (*line)
			expand(p, line, depth + 1);
}

/* Bazel ignores what follows the digits, so that 1.5 is 1. */
static int seconds(char flag, const char *value)
{
	char *end;
	const long long number = strtoll(value, &end, 10);

	if (end == value || number < 0 || number > INT_MAX)
		cli_fail(SBX_EINVAL, "-%c needs a number of seconds, not \"%s\"", flag, value);
	return (int)number;
}

static void take_value(struct parser *p, char flag, const char *value)
{
	struct bazel_args *args = p->args;
	/* The flags that may be given only once, and where the value of each goes. */
	static const char once[] = "WhlLSD";
	const char **slots[] = {&args->working_dir, &args->root,       &args->stdout_file,
				&args->stderr_file, &args->stats_file, &args->debug_file};

	if (strchr("WhCDweMm", flag) && value[0] != '/')
		cli_fail(SBX_EINVAL, "-%c needs an absolute path, not \"%s\"", flag, value);
	if (strchr(once, flag)) {
		const char **slot = slots[strchr(once, flag) - once];

		if (*slot)
			cli_fail(SBX_EINVAL, "-%c may be given only once", flag);
		*slot = value;
		args->debug |= flag == 'D';
	} else if (flag == 'C') {
		args->cgroup = value;
	} else if (flag == 'T' || flag == 't') {
		*(flag == 'T' ? &args->timeout : &args->kill_delay) = seconds(flag, value);
	} else if (flag == 'w' || flag == 'e') {
		add(flag == 'w' ? &args->writable : &args->tmpfs, value);
	} else if (flag == 'M') {
		add(&args->sources, value);
		add(&args->targets, value);
	} else if (p->previous == 'M') {
		args->targets.items[args->targets.count - 1] = value;
	} else {
		cli_fail(SBX_EINVAL, "-m must come right after an -M");
	}
}

static void take_switch(struct bazel_args *args, char flag)
{
	static const char plain[] = "DHPpi";
	bool *slots[] = {&args->debug, &args->localhost, &args->tty_group, &args->outlive_parent,
			 &args->sigint_terminates};
	char *choice = strchr("nN", flag) ? &args->network : &args->user;

	if (strchr(plain, flag))
		*slots[strchr(plain, flag) - plain] = true;
	else if (!strchr("nNRU", flag))
		cli_fail(SBX_EINVAL, "unknown flag -%c", flag);
	else if (*choice && *choice != flag)
		cli_fail(SBX_EINVAL, "-%c cannot be combined with -%c", flag, *choice);
	else
		*choice = flag;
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

static void take_flags(struct parser *p, const char *letters)
{
	while (*letters) {
		const char flag = *letters++;

		if (strchr("WhClLSTtweMm", flag) ||
		    (flag == 'D' && debug_file_follows(p, letters))) {
			const char *value = *letters ? letters : p->words.items[p->next++];

			if (!value)
				cli_fail(SBX_EINVAL, "-%c needs an argument", flag);
			take_value(p, flag, value);
			letters = "";
		} else {
			take_switch(p->args, flag);
		}
		p->previous = flag;
	}
}

void bazel_parse(const char *const *argv, bazel_reader *reader, struct bazel_args *args)
{
	struct parser p = {.args = args, .reader = reader};
	bool flags_ended = false;

	*args = (struct bazel_args){0};
	for (; *argv && strcmp(*argv, "--") != 0; argv++)
		expand(&p, *argv, 0);
	for (; *argv; argv++)
		add(&p.words, *argv);
	/* As with GNU getopt(), flags may stand among the command's words until "--". */
	while (p.next < p.words.count) {
		const char *word = p.words.items[p.next++];

		if (flags_ended || word[0] != '-' || !word[1])
			add(&args->command, word);
		else if (strcmp(word, "--") == 0)
			flags_ended = true;
		else
			take_flags(&p, word + 1);
	}
	free(p.words.items);
	if (!args->command.count)
		cli_fail(SBX_EINVAL, "no command to run");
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
}
