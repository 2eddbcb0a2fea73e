/* In doubt a word is left out: the sandbox still stops the program, but a refusal is final. */
#include "api/script.h"

#include <string.h>

#include "util/ascii.h"
#include "util/buf.h"
#include "util/path.h"

enum {
	DEEPEST = 32,
	MOST_PROGRAMS = 1024
};

/* What the next word is. */
enum place {
	COMMAND,
	WRAPPED,      /* an option of a program such as env, or the command that it runs */
	SHELL_OPTION, /* perhaps -c */
	SCRIPT,
	ARGUMENT,
	CASE_HEAD,
	PATTERN,
	CONDITION, /* inside [[ ]] */
};

struct scanner {
	const char *at;
	struct strv *programs;
	struct strv documents; /* the delimiters of here-documents that start on the next line */
	int depth;
	bool failed;
};

struct word {
	struct buf text;
	bool computed;
};

static const char *const keywords[] = {"!",    "{",  "if",    "then",  "elif",
				       "else", "do", "while", "until", NULL};
static const char *const wrappers[] = {"command", "env",  "exec",    "nice",  "nohup", "setsid",
				       "sudo",	  "time", "timeout", "xargs", NULL};
static const char *const shells[] = {"sh", "bash", "dash", "ksh", "zsh", NULL};

static void scan(struct scanner *s, char closer);

static bool take(struct scanner *s, const char *text)
{
	const bool found = string_starts(s->at, text);

	s->at += found ? strlen(text) : 0;
	return found;
}

/* The opener has been taken. */
static void skip_brackets(struct scanner *s, char opener, char closer, size_t open)
{
	for (; *s->at && open; s->at++)
		open = open + (*s->at == opener) - (*s->at == closer);
}

static bool take_expansion(struct scanner *s, struct word *word)
{
	if (take(s, "$(("))
		skip_brackets(s, '(', ')', 2);
	else if (take(s, "${"))
		skip_brackets(s, '{', '}', 1);
	else if (take(s, "$("))
		scan(s, ')');
	else if (take(s, "`"))
		scan(s, '`');
	else if (!take(s, "$"))
		return false;
	word->computed = true;
	return true;
}

static void read_word(struct scanner *s, char closer, struct word *word)
{
	bool quoted = false;

	while (*s->at && (quoted || (!strchr(" \t\n;&|()<>", *s->at) && *s->at != closer))) {
		if (take(s, "\"")) {
			quoted = !quoted;
		} else if (!quoted && take(s, "$'")) {
			while (*s->at && !take(s, "'"))
				s->at += 1 + (s->at[0] == '\\' && s->at[1]);
			word->computed = true;
		} else if (!quoted && take(s, "'")) {
			size_t length = strcspn(s->at, "'");

			buf_add(&word->text, s->at, length);
			s->at += length + (s->at[length] != '\0');
		} else if (!take(s, "\\\n") && !take_expansion(s, word)) {
			s->at += s->at[0] == '\\' && s->at[1] &&
				 (!quoted || strchr("$`\"\\", s->at[1]));
			buf_add(&word->text, s->at++, 1);
		}
	}
	s->failed |= word->text.failed;
}

static void skip_documents(struct scanner *s)
{
	for (size_t i = 0; i < s->documents.count && *s->at;) {
		const char *line = s->at + strspn(s->at, "\t"), *end = s->documents.items[i];
		size_t length = strcspn(line, "\n");

		i += strncmp(line, end, length) == 0 && !end[length];
		s->at = line + length + (line[length] != '\0');
	}
	strv_clear(&s->documents);
}

static bool take_redirection(struct scanner *s, char closer)
{
	const char *sign = s->at + strspn(s->at, DIGITS);

	sign += sign[0] == '&' && sign[1] == '>';
	if (*sign != '<' && *sign != '>')
		return false;
	s->at = sign;
	if (take(s, "<(") || take(s, ">(")) {
		scan(s, ')');
		return true;
	}
	const bool document = !take(s, "<<<") && (take(s, "<<-") || take(s, "<<"));
	s->at += strspn(s->at, "<>&|");
	s->at += strspn(s->at, " \t");
	struct word word = {0};
	read_word(s, closer, &word);
	s->failed |= document && !strv_add(&s->documents, buf_text(&word.text));
	buf_clear(&word.text);
	return true;
}

static bool is_assignment(const char *text)
{
	return text[strcspn(text, "=/")] == '=';
}

static enum place add_command(struct scanner *s, const char *text)
{
	if (strings_find(keywords, text) >= 0)
		return COMMAND;
	if (strcmp(text, "case") == 0)
		return CASE_HEAD;
	if (strcmp(text, "[[") == 0)
		return CONDITION;
	if (*text && s->programs->count < MOST_PROGRAMS)
		s->failed |= !strv_merge(s->programs, WORDS(text));
	if (strcmp(text, "eval") == 0)
		return SCRIPT;
	if (strings_find(shells, path_last(text)) >= 0)
		return SHELL_OPTION;
	return strings_find(wrappers, path_last(text)) >= 0 ? WRAPPED : ARGUMENT;
}

static void scan_text(struct scanner *outer, const char *text)
{
	struct scanner s = {.at = text, .programs = outer->programs, .depth = outer->depth};

	scan(&s, '\0');
	strv_clear(&s.documents);
	outer->failed |= s.failed;
}

/* Gives the place of the next word. */
static enum place add_word(struct scanner *s, enum place place, const struct word *word)
{
	const char *text = buf_text(&word->text);

	if (place == CASE_HEAD)
		return strcmp(text, "in") == 0 ? PATTERN : place;
	if (place == PATTERN || place == CONDITION)
		return strcmp(text, place == PATTERN ? "esac" : "]]") == 0 ? ARGUMENT : place;
	if (place <= WRAPPED && is_assignment(text))
		return place;
	if (place == SCRIPT && !word->computed)
		scan_text(s, text);
	if (place == ARGUMENT || place == SCRIPT || word->computed ||
	    (place == SHELL_OPTION && text[0] != '-'))
		return ARGUMENT;
	if (place == SHELL_OPTION)
		return text[1] != '-' && strchr(text, 'c') ? SCRIPT : place;
	/* `command -v` only asks, and after -u comes the name of a user or a variable. */
	if (place == WRAPPED && text[0] == '-')
		return text[1] && strchr("vVu", text[1]) ? ARGUMENT : place;
	return place == WRAPPED && text[0] >= '0' && text[0] <= '9' ? place : add_command(s, text);
}

/* Takes one of the characters that end a word, and gives the place of the next word. */
static enum place take_operator(struct scanner *s, enum place place)
{
	if (take(s, ";;") || take(s, ";&"))
		return PATTERN;
	if (take(s, "((")) {
		skip_brackets(s, '(', ')', 2);
		return place;
	}
	const char sign = *s->at++;
	if (sign == '\n')
		skip_documents(s);
	if (place >= CASE_HEAD)
		return place == PATTERN && sign == ')' ? COMMAND : place;
	if (sign == '(')
		scan(s, ')');
	return COMMAND;
}

static void scan(struct scanner *s, char closer)
{
	enum place place = COMMAND;

	if (++s->depth > DEEPEST)
		s->at += strlen(s->at);
	while (*(s->at += strspn(s->at, " \t")) && (*s->at != closer || place == PATTERN)) {
		struct word word = {0};

		if (take(s, "\\\n") || take_redirection(s, closer))
			continue;
		if (*s->at == '#') {
			s->at += strcspn(s->at, "\n");
		} else if (strchr("\n;&|()", *s->at)) {
			place = take_operator(s, place);
		} else if (*s->at == closer) {
			break;
		} else {
			read_word(s, closer, &word);
			place = add_word(s, place, &word);
			/* The members of an array are no commands. */
			if (is_assignment(buf_text(&word.text)) && take(s, "("))
				skip_brackets(s, '(', ')', 1);
			buf_clear(&word.text);
		}
	}
	s->at += *s->at != '\0';
	s->depth--;
}

bool script_list_programs(const char *script, struct strv *programs)
{
	struct scanner s = {.programs = programs};

	scan_text(&s, script);
	return !s.failed;
}
