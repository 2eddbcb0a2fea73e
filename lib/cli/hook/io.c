/* The hook's input and output. Any exit code but 2 would let the agent's call go ahead. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/hook/hook.h"

static void on_signal(int number)
{
	const char *text = number == SIGALRM ? "sbx: the hook could not decide in time\n"
					     : "sbx: a signal ended the hook\n";

	(void)!write(STDERR_FILENO, text, strlen(text));
	_Exit(HOOK_BLOCK);
}

/* Jansson's parser drops a byte that it has no room for, and carries on. */
static void *allocate_or_block(size_t size)
{
	return cli_need(malloc(size));
}

void hook_guard(void)
{
	static const int fatal[] = {SIGALRM, SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
				    SIGUSR2, SIGXCPU, SIGABRT, SIGBUS,	SIGFPE,	 SIGILL,
				    SIGSEGV, SIGSYS,  SIGTRAP, 0};
	static char signal_stack[1 << 16];
	struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
	sigset_t none;

	sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof(signal_stack)}, NULL);
	for (size_t i = 0; fatal[i]; i++)
		sigaction(fatal[i], &action, NULL);
	/* The write then fails, and is reported. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	alarm(HOOK_PATIENCE_S);
	json_set_alloc_funcs(allocate_or_block, free);
	if (fcntl(STDOUT_FILENO, F_GETFD) < 0)
		cli_fail(SBX_ESYSTEM, "cannot write the output: %s", strerror(errno));
}

/* Whether text starts with the JSON escape of a surrogate whose second digit is in digits. */
static bool is_surrogate(const char *text, const char *digits)
{
	return strncmp(text, "\\u", 2) == 0 && (text[2] == 'd' || text[2] == 'D') && text[3] &&
	       strchr(digits, text[3]) && isxdigit((unsigned char)text[4]) &&
	       isxdigit((unsigned char)text[5]);
}

/* JavaScript strings may hold a lone surrogate, which becomes U+FFFD in a path or a command. */
static void replace_lone_surrogates(char *json)
{
	static const char replacement[] = {'f', 'f', 'f', 'd'};

	for (char *at = json; (at = strchr(at, '\\')) && at[1]; at += 2) {
		if (is_surrogate(at, "89abAB") && is_surrogate(at + 6, "cdefCDEF"))
			at += 6;
		else if (is_surrogate(at, "89abcdefABCDEF"))
			memcpy(at + 2, replacement, sizeof(replacement));
	}
}

json_t *hook_read(void)
{
	const size_t most = 32 << 20;
	/* The pages that the input does not reach are never touched. */
	char *bytes = cli_need(malloc(most + 1));
	const size_t total = fread(bytes, 1, most + 1, stdin);
	json_error_t error;

	if (total > most)
		cli_fail(SBX_EINVAL, "the input is larger than %zu MiB", most >> 20);
	if (ferror(stdin))
		cli_fail(SBX_ESYSTEM, "cannot read the input: %s", strerror(errno));
	bytes[total] = '\0';
	if (memchr(bytes, '\0', total))
		cli_fail(SBX_EINVAL, "the input is not valid JSON: it holds a NUL");
	replace_lone_surrogates(bytes);
	const size_t start = text_after(bytes, TEXT_BOM) ? strlen(TEXT_BOM) : 0;
	/* With a key given twice, the agent might act on the other value. */
	json_t *payload =
		json_loads(bytes + start, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
	free(bytes);
	if (!json_is_object(payload))
		cli_fail(SBX_EINVAL, "the input is not valid JSON: %s",
			 payload ? "expected an object" : error.text);
	return payload;
}

const char *hook_string(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);
	const char *text = json_string_value(value);

	if (!text)
		cli_fail(SBX_EINVAL, "%s: expected a string in the input", key);
	if (strlen(text) != json_string_length(value))
		cli_fail(SBX_EINVAL, "%s: it holds a NUL", key);
	return text;
}

const char *hook_conversation(const json_t *payload)
{
	const size_t longest = 256;
	const json_t *value = json_object_get(payload, "session_id");
	const char *id = value && !json_is_null(value) ? hook_string(payload, "session_id") : "";

	if (strlen(id) > longest)
		cli_fail(SBX_EINVAL, "session_id: it is longer than %zu bytes", longest);
	return *id ? id : NULL;
}

void hook_write(json_t *value, size_t flags)
{
	if (!value)
		cli_fail(SBX_EINVAL, "a path or an option is not UTF-8, which JSON needs");
	AUTO_TEXT *json = cli_need(json_dumps(value, flags));
	puts(json);
	cli_flush();
	json_decref(value);
}
