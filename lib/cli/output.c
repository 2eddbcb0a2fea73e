/* Failing, and writing text so that it is safe to show. */
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cli/text.h"

#define MESSAGE_BYTES 8192

struct cli cli = {.program = "sbx"};

/* These change the direction of the text around them, break the line, or cannot be seen. */
static bool is_invisible(const char *text, size_t length)
{
	static const char *const ranges[][2] = {
		{"\u061c", "\u061c"}, {"\u200b", "\u200b"},
		{"\u200e", "\u200f"}, {"\xe2\x80\xa8", "\xe2\x80\xae"},
		{"\u2060", "\u206f"}, {TEXT_BOM, TEXT_BOM}};

	for (size_t i = 0; i < sizeof(ranges) / sizeof(*ranges); i++)
		if (strncmp(text, ranges[i][0], length) >= 0 &&
		    strncmp(text, ranges[i][1], length) <= 0)
			return true;
	return false;
}

/* The length of the printable UTF-8 character at text, or 0. */
static size_t printable_length(const char *text)
{
	const unsigned char first = (unsigned char)text[0];
	size_t length = 2 + (first >= 0xe0) + (first >= 0xf0);

	if (first < 0x80)
		return first >= ' ' && first != 0x7f;
	if (strnlen(text, length) < length || (first == 0xc2 && (unsigned char)text[1] < 0xa0))
		return 0;
	json_t *valid = json_stringn(text, length);
	json_decref(valid);
	return valid && !is_invisible(text, length) ? length : 0;
}

void cli_escape(FILE *out, const char *text, const char *also, bool lines)
{
	while (*text) {
		size_t length = lines && *text == '\n' ? 1 : printable_length(text);

		if (length && strchr(also, *text))
			fputc('\\', out);
		if (length)
			fwrite(text, 1, length, out);
		else
			fprintf(out, "\\x%02x", (unsigned char)*text);
		text += length ? length : 1;
	}
}

void cli_put_escaped(FILE *out, const char *text)
{
	cli_escape(out, text, "", false);
}

void cli_put_word(FILE *out, const char *word)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:,./@%";
	const char *at = word;

	if (*word && !word[strspn(word, plain)]) {
		fputs(word, out);
		return;
	}
	while (*at && *at != '\'' && printable_length(at))
		at += printable_length(at);
	fputs(*at ? "$'" : "'", out);
	cli_escape(out, word, *at ? "'\\" : "", false);
	fputc('\'', out);
}

void cli_put_line(FILE *out, char *line)
{
	cli_put_escaped(out, line);
	fputc('\n', out);
	free(line);
}

/* This serves cli_fail(), and so must not fail itself. The buffer has room for the worst case. */
static bool print_json_error(int code, const char *message)
{
	char safe[MESSAGE_BYTES * sizeof("\\xff")] = "";
	FILE *text = fmemopen(safe, sizeof(safe), "w");

	if (!text)
		return false;
	cli_put_escaped(text, message);
	if (fclose(text) != 0)
		return false;
	json_auto_t *object =
		json_pack("{s:{s:s,s:s}}", "error", "code", sbx_error_name(code), "message", safe);
	return json_dumpf(object, stdout, 0) == 0 && puts("") >= 0 && fflush(stdout) == 0;
}

void cli_fail(int code, const char *format, ...)
{
	char message[MESSAGE_BYTES];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	if (!cli.json || cli.failure || !print_json_error(code, message)) {
		fprintf(stderr, "%s: ", cli.program);
		cli_put_escaped(stderr, message);
		fprintf(stderr, "\n%s", cli.usage ? cli.usage : "");
	}
	/* Exit handlers are skipped, so that a leak checker ignores what was still held. */
	fflush(stdout);
	_Exit(cli.failure ? cli.failure : STATUS_FAILED);
}

void cli_check(int rc)
{
	if (rc < 0)
		cli_fail(rc, "%s", sbx_error_message(cli.error));
}

void cli_flush(void)
{
	if (fflush(stdout) != 0 || ferror(stdout))
		cli_fail(SBX_ESYSTEM, "cannot write the output: %s", strerror(errno));
}

void cli_put_json(const char *json)
{
	for (const unsigned char *at = (const unsigned char *)json; *at; at++) {
		/* Valid JSON has DEL and C1 only in strings, and C0 only as white space. */
		if (at[0] == 0xc2 && at[1] < 0xa0)
			printf("\\u%04x", *++at);
		else if (*at == 0x7f)
			fputs("\\u007f", stdout);
		else
			putchar(*at < ' ' ? ' ' : *at);
	}
	putchar('\n');
}

void cli_print_json(char *json)
{
	puts(json);
	cli_flush();
	sbx_string_free(json);
}
