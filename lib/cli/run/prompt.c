/* --ask: showing a question, and reading the answer. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/random.h>
#include <unistd.h>

#include "cli/run/run.h"
#include "cli/run/terminal.h"

enum {
	/* Keys count only after a silence, in which replies arrive and a typist sees the question.
	 */
	BEFORE_TEXT_MS = 60,
	BEFORE_KEYS_MS = 400,
	BACKGROUND_MS = 200
};

#define CONTROL(letter) ((letter)&0x1f)
/* Mouse, focus, paste and cursor modes, which a terminal that can save them gets back. */
#define MODES "\033[?1;7;25;1000;1002;1003;1004;2004"

/* These undo whatever could hide or alter text, and leave the cursor where it is. */
static const char reset[] = "\030\033\\"		/* end a sequence or a string */
			    "\033[4i\033<"		/* leave the printer and VT52 modes */
	MODES "s"					/* save */
			    "\033[?2026l"		/* show updates */
			    "\0337\033[?69l\033[r\0338" /* margins */
			    "\033[!p\033[2;4l"		/* soft reset, keyboard lock, insertion */
			    "\017\033(B\033[0m"		/* character set and attributes */
			    "\033[?7;25h\033[?1000;1002;1003;1004;2004l"
			    "\r\n\033[2K\033[J";
static const char reset_palette[] = "\033]104\033\\\033]110\033\\\033]111\033\\";

static const char *policy_file;
static char mark[sizeof("sbx 0000")];
static struct prompt {
	enum {
		WAITING,
		ANNOUNCED, /* from the background */
		HELD,
		SHOWN,
		READING,
		ANSWERED
	} stage;
	const sbx_denial *denial;
	bool is_rerun;
	int64_t quiet_since;
	char typed[16];
} prompt;

static bool takes_sequences(void)
{
	return !getenv("TERM") || strcmp(getenv("TERM"), "dumb") != 0;
}

/* Frees the text. */
static void say(char *text)
{
	AUTO_TEXT *escaped = text_escaped(text, false);
	AUTO_TEXT *line = text_format("%s: %s\n", mark, escaped);

	terminal_write(line);
	free(text);
}

/* Quotes show where a name ends, so that it cannot pass for the words around it. */
static char *as_word(const char *word)
{
	char *text = NULL;
	size_t length;
	FILE *out = cli_need(open_memstream(&text, &length));

	cli_put_word(out, word);
	return cli_need(fclose(out) == 0 ? text : NULL);
}

static void show_text(void)
{
	const char *program = sbx_denial_program(prompt.denial);
	AUTO_TEXT *target = as_word(sbx_denial_target(prompt.denial));
	AUTO_TEXT *name = as_word(program ? program : "?");

	terminal_write(takes_sequences() ? reset : "\r\n");
	if (terminal_take_recoloured() && takes_sequences())
		terminal_write(reset_palette);
	say(text_format("blocked: %s %s%s%s%s", sbx_op_name(sbx_denial_op(prompt.denial)), target,
			program ? " (" : "", program ? name : "", program ? ")" : ""));
	if (sbx_denial_advice(prompt.denial))
		say(text_format("advice: %s", sbx_denial_advice(prompt.denial)));
	say(text_format(
		"%s%s%s",
		prompt.is_rerun
			? "no call waits, so a yes repeats all that the command did. y: yes, n: no"
			: "the call waits. o: once, a or y: always, n: no",
		policy_file ? ", s: save it in " : "", policy_file ? policy_file : ""));
}

static void show_question(void)
{
	AUTO_TEXT *grant = as_word(sbx_denial_grant(prompt.denial));
	const char *rerun = cli.name ? "run it again after" : "run it again with";
	AUTO_TEXT *line =
		text_format("%s: %s %s%s %s? [y/N] ", mark, prompt.is_rerun ? rerun : "allow",
			    cli.name ? "sbx grant " : "--set", cli.name ? cli.name : "", grant);

	terminal_write(line);
}

static void begin(const struct question *question)
{
	prompt = (struct prompt){.denial = question->denial, .is_rerun = question->is_rerun};
}

/* In full, or by its first letter. */
static bool has_typed(const char *word)
{
	const char *start = prompt.typed + strspn(prompt.typed, " ");
	const size_t length = strcspn(start, " ");

	return (length == 1 || length == strlen(word)) && strncasecmp(start, word, length) == 0 &&
	       !start[length + strspn(start + length, " ")];
}

static sbx_answer read_answer(void)
{
	if (has_typed("save")) {
		AUTO_TEXT *why = save_grant(sbx_denial_grant(prompt.denial));

		say(why ? text_format("allowed, but not saved: %s", why)
			: text_format("saved in %s", policy_file));
	}
	if (has_typed("save") || has_typed("always") || has_typed("yes"))
		return SBX_ANSWER_ALWAYS;
	return has_typed("once") ? SBX_ANSWER_ONCE : SBX_ANSWER_NO;
}

static void edit(int key)
{
	size_t length = strlen(prompt.typed);
	size_t erased = key == CONTROL('U') ? length : key == '\b' || key == 0x7f;

	for (; erased && length; erased--) {
		prompt.typed[--length] = '\0';
		terminal_write("\b \b");
	}
	if (key >= ' ' && key <= '~' && length + 1 < sizeof(prompt.typed)) {
		prompt.typed[length] = (char)key;
		terminal_write(prompt.typed + length);
	}
}

/* Gives true if the key ends the question. */
static bool take_key(int key, struct answer *answer)
{
	const bool reads = prompt.stage == READING, enters = key == '\r' || key == '\n';

	if (key != CONTROL('C') && key != TERMINAL_GONE &&
	    !(reads && (enters || key == CONTROL('D')))) {
		prompt.quiet_since = waiting_now();
		if (reads)
			edit(key);
		return false;
	}
	terminal_write(key == CONTROL('C') ? "^C\n" : "\n");
	if (key == CONTROL('C'))
		relay_interrupt();
	if (enters)
		answer->kind = read_answer();
	prompt.stage = ANSWERED;
	return true;
}

static bool step(struct answer *answer, struct waiting *waiting)
{
	if (!terminal_hold()) {
		if (prompt.stage == WAITING) {
			prompt.stage = ANNOUNCED;
			fputs("sbx: a question waits until this job is in the foreground\n",
			      stderr);
		}
		waiting_limit(waiting, BACKGROUND_MS);
		return false;
	}
	if (prompt.stage < HELD) {
		prompt.stage = HELD;
		prompt.quiet_since = waiting_now();
	}
	for (int key; (key = terminal_key(waiting)) != TERMINAL_NO_KEY;)
		if (take_key(key, answer))
			return true;
	if (prompt.stage == READING)
		return false;
	const int64_t left = prompt.quiet_since - waiting_now() +
			     (prompt.stage == HELD ? BEFORE_TEXT_MS : BEFORE_KEYS_MS);

	if (left <= 0) {
		(prompt.stage == HELD ? show_text : show_question)();
		prompt.stage = prompt.stage == HELD ? SHOWN : READING;
		prompt.quiet_since = waiting_now();
	}
	waiting_limit(waiting, left);
	return false;
}

static void end(void)
{
	if (prompt.stage == READING)
		terminal_write("\n");
	if (prompt.stage == SHOWN || prompt.stage == READING)
		say(text_format("the call waits no longer, so the answer is no"));
	if (prompt.stage >= SHOWN && takes_sequences())
		terminal_write(MODES "r");
	terminal_release();
}

const struct answerer *prompt_open(void)
{
	static const struct answerer answerer = {begin, step, end};
	unsigned int number;

	terminal_open();
	policy_file = save_open();
	if (getentropy(&number, sizeof(number)) < 0)
		cli_fail(SBX_ESYSTEM, "--ask: cannot draw a number: %s", strerror(errno));
	snprintf(mark, sizeof(mark), "sbx %04u", number % 10000);
	AUTO_TEXT *notice = text_format(
		"%s: a real question has this number, which the command does not know\r\n", mark);

	terminal_write(notice);
	return &answerer;
}
