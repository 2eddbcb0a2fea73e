#include "events/infer.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "events/address.h"
#include "events/grant.h"
#include "util/array.h"
#include "util/ascii.h"
#include "util/resolve.h"

static const char *const read_only[] = {"read-only file system", "EROFS", NULL};
static const char *const refused[] = {"permission denied",
				      "operation not permitted",
				      "EACCES",
				      "EPERM",
				      "resource busy",
				      "EBUSY",
				      NULL};
static const char *const removing[] = {"remov", "unlink", "rmdir", "renam", "move", "delet", NULL};
static const char *const writing[] = {"creat", "writ", "touch", "mkdir",  "chmod", "chown",
				      "chang", "sav",  "trunc", "append", NULL};

/* With the network off, these errors are the sandbox's doing, whatever the address. */
static const char *const cut_off[] = {
	"network is unreachable",      "ENETUNREACH",
	"could not resolve",	       "couldn't resolve",
	"unable to resolve",	       "temporary failure in name resolution",
	"temporary failure resolving", "EAI_AGAIN",
	"UnknownHostException",	       NULL,
};

/* These errors may just as well come from a server of the command's own that is not running. */
static const char *const no_answer[] = {
	"connection refused", "ECONNREFUSED",	   "failed to connect",
	"couldn't connect",   "could not connect", NULL,
};

/* Where the first of the phrases to be found starts, in any letter case; or NULL. */
static const char *find_phrase(const char *line, const char *const *phrases)
{
	const char *at = NULL;

	for (; !at && *phrases; phrases++)
		at = strcasestr(line, *phrases);
	return at;
}

/* Who wrote a line, as far as that is known. */
struct source {
	struct denial_log *log;
	const struct attempt *attempt;
	const char *cwd;
	bool only_secrets; /* all else has been observed */
};

static enum act guess_act(const struct denial_log *log, const char *words,
			  const struct resolved *place)
{
	if (place->missing)
		return place->missing > 1 || strcasestr(words, "dir") ? ACT_MKDIR : ACT_CREATE;
	if (S_ISSOCK(place->st.st_mode))
		return ACT_CONNECT;
	if (find_phrase(words, removing))
		return ACT_REMOVE;
	if (find_phrase(words, read_only) || find_phrase(words, writing))
		return ACT_WRITE;
	/* Without a mount to say "read-only", a refused write looks like this too. */
	if (!log->plan->access.namespaces &&
	    access_decide(log->tree, ACT_READ, place->path).allowed && S_ISREG(place->st.st_mode))
		return ACT_WRITE;
	return ACT_READ;
}

static void try_path(const struct source *source, const char *line, const char *name, size_t length)
{
	struct denial_log *log = source->log;
	char text[PATH_MAX], words[512];
	struct resolved place, cwd;

	snprintf(text, sizeof(text), "%.*s", (int)length, name);
	if (log->path_to_host)
		log->path_to_host(log->plan, log->tree, text);
	if (!length || resolve("/", source->cwd, NULL, &cwd) != 0 ||
	    resolve(cwd.path, text, NULL, &place) != 0)
		return;
	/* A lone word that names nothing here is more likely prose, or relative to elsewhere. */
	if (!strchr(text, '/') && place.missing && !find_phrase(line, read_only))
		return;
	/* The path's own letters are no hint of what was tried. */
	snprintf(words, sizeof(words), "%.*s %s", (int)(name - line), line, name + length);
	enum act act = guess_act(log, words, &place);
	if (place.missing > 1 && !grant_cut_to_new_folder(log->tree, &place) &&
	    !source->only_secrets) {
		act = strcasestr(words, "dir") ? ACT_MKDIR : ACT_CREATE;
		if (!access_decide(log->tree, act, place.path).allowed)
			denial_log_path(log, source->attempt, act, place.path);
		return;
	}
	if (source->only_secrets) {
		if (!rule_hides(tree_find(log->tree, place.path)->read_by) ||
		    denial_is_logged(log, place.path))
			return;
		act = ACT_READ;
	}
	if (access_is_denial(log->tree, act, place.path))
		denial_log_path(log, source->attempt, act, place.path);
}

static bool try_quoted(const struct source *source, const char *line)
{
	static const char *const quotes[][2] = {
		{"'", "'"}, {"\"", "\""}, {"\xe2\x80\x98", "\xe2\x80\x99"}, {"`", "`"}};
	bool any = false;

	for (size_t i = 0; i < ARRAY_SIZE(quotes); i++)
		for (const char *open = line, *close; (open = strstr(open, quotes[i][0]));) {
			bool starts_word = open == line || strchr(" (=:", open[-1]);

			open += strlen(quotes[i][0]);
			if (!starts_word || !(close = strstr(open, quotes[i][1])))
				continue;
			try_path(source, line, open, (size_t)(close - open));
			open = close + strlen(quotes[i][1]);
			any = true;
		}
	return any;
}

/* As in "sh: 1: cannot create /some place/x: Read-only file system". */
static void try_unquoted(const struct source *source, const char *line, const char *phrase)
{
	const char *end = phrase, *after = strstr(phrase, " /");

	if (after) {
		try_path(source, line, after + 1, strcspn(after + 1, " :,)"));
		return;
	}
	while (end > line && strchr(" :(", end[-1]))
		end--;
	const char *start = end;
	while (start > line && !(start[-1] == ' ' && start - line > 1 && start[-2] == ':'))
		start--;
	for (const char *at = start; at < end && *start != '/'; at++)
		if (*at == ' ')
			start = at + 1;
	try_path(source, line, start, (size_t)(end - start));
}

static void try_line(const struct source *source, const char *line)
{
	const char *phrase = find_phrase(line, read_only);

	if (!phrase)
		phrase = find_phrase(line, refused);
	if (phrase && !try_quoted(source, line))
		try_unquoted(source, line, phrase);
}

static bool is_host(const char *name)
{
	const char *dot = strrchr(name, '.');
	struct in6_addr address;

	/* A final dot ends a sentence. */
	if (dot && !dot[1])
		return false;
	return address_parse(name, &address) ||
	       (dot && islower((unsigned char)dot[1]) && !strpbrk(name, ":_" UPPER_CASE));
}

/* Takes HOST:PORT, "HOST port PORT" or /dev/tcp/HOST/PORT, or else the last thing like a host. */
static void find_mention(const char *line, struct destination *found)
{
	char host[sizeof(found->name)];

	for (const char *at = line; *at && !found->port;) {
		bool bracketed = *at == '[';
		size_t length = bracketed ? strspn(at + 1, DIGITS "abcdef:")
					  : strspn(at, LOWER_CASE UPPER_CASE DIGITS ".-_");

		snprintf(host, sizeof(host), "%.*s", (int)length, at + bracketed);
		at += length + bracketed;
		if (!length || !is_host(host)) {
			at += !length && !bracketed;
			continue;
		}
		memcpy(found->name, host, sizeof(host));
		const char *port = at + strspn(at, "]:/', ");
		if (string_starts(port, "port"))
			port += strlen("port") + strspn(port + strlen("port"), " =");
		if (isdigit((unsigned char)*port))
			found->port = strtoul(port, NULL, 10) & 0xffff;
	}
}

/* Without a port, a word such as socket.gaierror would pass for a host. */
static bool names_host(const char *line, struct destination *to)
{
	struct destination found = {0};

	find_mention(line, &found);
	return (found.port || strstr(line, "resolve host: ")) &&
	       destination_parse(destination_spell(&found).text, to) && !to->is_literal;
}

static void try_address(struct denial_log *log, const char *line)
{
	const bool certain = find_phrase(line, cut_off);
	struct destination to = {.name = "(unknown address)"};

	if (!certain && !find_phrase(line, no_answer))
		return;
	find_mention(line, &to);
	struct endpoint at = {.port = to.port};
	if (!certain &&
	    (!to.port || (address_parse(to.name, &at.address) && address_is_local(&at.address) &&
			  !endpoint_is_served(&at, "/proc/net"))))
		return;
	struct destination named;

	if (names_host(line, &named))
		denial_log_host(log, &named);
	else
		denial_log_network(log, &(struct attempt){0},
				   to.port ? destination_spell(&to).text : to.name);
}

/* The texts for EACCES, without a first letter of either case, and for a failed look-up. */
static const char *const complaints[] = {"ermission denied", "ermission Denied", "EACCES",
					 "resolve host: ", "in name resolution"};

bool infer_may_name_secret(const char *output, size_t length)
{
	for (size_t i = 0; length && i < ARRAY_SIZE(complaints); i++)
		if (memmem(output, length, complaints[i], strlen(complaints[i])))
			return true;
	return false;
}

void infer_secrets(struct denial_log *log, const struct attempt *attempt, const char *cwd,
		   const char *output, size_t length)
{
	const struct source source = {log, attempt, cwd, true};
	struct destination named;
	char line[2 * PATH_MAX];

	for (size_t i = 0; length && i < ARRAY_SIZE(complaints); i++) {
		const char *const end = output + length, *at = output, *start;

		while ((start = at = memmem(at, (size_t)(end - at), complaints[i],
					    strlen(complaints[i])))) {
			while (start > output && start[-1] != '\n' && at - start < PATH_MAX)
				start--;
			while (at < end && *at != '\n' && *at != '\r')
				at++;
			snprintf(line, sizeof(line), "%.*s", (int)(at - start), start);
			try_line(&source, line);
			if (find_phrase(line, cut_off) && names_host(line, &named))
				denial_log_explain_lookups(log, &named);
		}
	}
}

/* Hashes the first four letters, whatever their case. No phrase is shorter. */
static uint16_t hash_opening(const char *text)
{
	uint32_t letters;

	memcpy(&letters, text, sizeof(letters));
	return (uint16_t)((letters | 0x20202020) * 2654435761U >> 16);
}

/* Searching each line for each phrase would take seconds for a large output. */
static bool may_hold_phrase(const uint8_t *openings, const char *line, size_t length)
{
	for (size_t at = 0; at + sizeof(uint32_t) <= length; at++) {
		const uint16_t hash = hash_opening(line + at);

		if (openings[hash / 8] >> hash % 8 & 1)
			return true;
	}
	return false;
}

void infer_denials(struct denial_log *log, const char *output, size_t length)
{
	const char *const *const lists[] = {read_only, refused, cut_off, no_answer};
	const struct source source = {log, &(struct attempt){0}, log->command->cwd, false};
	uint8_t openings[(UINT16_MAX + 1) / 8] = {0};
	char line[2 * PATH_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		for (const char *const *phrase = lists[i]; *phrase; phrase++)
			openings[hash_opening(*phrase) / 8] |= 1 << hash_opening(*phrase) % 8;
	for (size_t at = 0; at < length;) {
		size_t used = 0;

		for (; at < length && output[at] && output[at] != '\n' && output[at] != '\r'; at++)
			if (used < sizeof(line) - 1)
				line[used++] = output[at];
		line[used] = '\0';
		at++;
		if (!may_hold_phrase(openings, line, used))
			continue;
		try_line(&source, line);
		if (!log->plan->network)
			try_address(log, line);
	}
}
