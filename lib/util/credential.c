#include "util/credential.h"

#include <strings.h>

#include "util/array.h"
#include "util/ascii.h"

struct span {
	const char *start, *end;
};

static bool is_between(char c, char first, char last)
{
	return c >= first && c <= last;
}

static bool is_letter(char c)
{
	return is_between(c, 'a', 'z') || is_between(c, 'A', 'Z');
}

static bool is_name_part(char c)
{
	return is_letter(c) || is_between(c, '0', '9') || c == '_' || c == '-' || c == '.';
}

static const char *skip_name(const char *at)
{
	while (is_name_part(*at))
		at++;
	return at;
}

static bool starts_any_case(const char *text, const char *start)
{
	return strncasecmp(text, start, strlen(start)) == 0;
}

/* Whether the span ends with one of the words, or with whole, is one. */
static bool matches(struct span span, const char *words, bool whole)
{
	size_t room = (size_t)(span.end - span.start);

	for (size_t length; (length = strcspn(words, " ")); words += length + !!words[length])
		if ((whole ? length == room : length <= room) &&
		    strncasecmp(span.end - length, words, length) == 0)
			return true;
	return false;
}

/* Bundler keeps a host's credentials under the host's name, with __ for each dot. */
static bool is_bundler_host(const char *key, size_t length)
{
	const char *mark = memmem(key, length, "__", 2);

	if (length < 7 || strncmp(key, "BUNDLE_", 7) != 0)
		return false;
	return mark ? !matches((struct span){key, mark},
			       "bundle_build bundle_gem bundle_local bundle_mirror", true)
		    : memchr(key, '/', length) != NULL;
}

/* Only whole words and endings count, so that KEYBOARD and TOKENIZERS_PARALLELISM pass. */
enum secret_key credential_key(const char *key, size_t length)
{
	static const char wholes[] = "key keys pass pat jwt cred creds";
	static const char lasts[] = "auth auths pw pwd";
	static const char endings[] =
		"token secret secrets password passwd passphrase credential "
		"credentials apikey apikeys accesskey secretkey privatekey "
		"storepass authorization authident httpheaders sonar.login sonar_login";
	const char *end = key + length;
	bool mentions = false, names = false;

	if (is_bundler_host(key, length))
		return NAMES_SECRET;
	for (const char *at = key; at < end;) {
		struct span word = {at, at + 1};

		if (!is_letter(*at++))
			continue;
		while (at < end && is_letter(*at) &&
		       !(is_between(at[-1], 'a', 'z') && is_between(*at, 'A', 'Z')))
			word.end = ++at;
		names = matches(word, wholes, true) ||
			matches((struct span){key, at}, endings, false);
		mentions |= names;
		names |= matches(word, lasts, true);
	}
	return names ? NAMES_SECRET : mentions ? MENTIONS_SECRET : PLAIN_KEY;
}

/* Whether the span has only a token's characters, with a digit or with mixed case among them. */
static bool looks_random(struct span span, size_t least)
{
	size_t digits = 0, capitals = 0, small = 0, length = (size_t)(span.end - span.start);

	for (const char *at = span.start; at < span.end; at++) {
		if (!is_name_part(*at) && !char_is_in(*at, "+/=%~"))
			return false;
		digits += is_between(*at, '0', '9');
		capitals += is_between(*at, 'A', 'Z');
		small += is_between(*at, 'a', 'z');
	}
	return length >= least && (digits || (capitals > length / 4 && small));
}

/* The prefixes that issuers give their tokens, by the least length of what follows. */
static const struct {
	size_t least;
	const char *prefixes[9];
} issuers[] = {
	{16, {"AKIA", "ASIA"}},
	{20,
	 {"dckr_pat_", "glpat-", "rk_live_", "sk_live_", "sk_test_", "xapp-", "xoxb-", "xoxp-"}},
	{24, {"hvs."}},
	{30, {"gho_", "ghp_", "ghr_", "ghs_", "ghu_", "github_pat_", "hf_", "ya29."}},
	{32, {"sk-"}},
	{35, {"AIza"}},
	{36, {"npm_"}},
	{40, {"rubygems_", "sqa_", "squ_"}},
	{50, {"AGE-SECRET-KEY-", "pypi-"}},
	{60, {"SG.", "dop_v1_", "eyJ"}},
};

static bool is_token(const char *at, const char *rest, size_t least, struct span *found)
{
	const char *run = rest;

	*found = (struct span){at, skip_name(at)};
	/* Base64 of any JSON starts as a web token does, but has no dots. */
	if (*at == 'e' && !memchr(at, '.', (size_t)(found->end - at)))
		return false;
	/* A branch or a folder may start alike, but is made of short words. */
	while (run < found->end && strspn(run, LOWER_CASE UPPER_CASE DIGITS) < 14)
		run += strspn(run, LOWER_CASE UPPER_CASE DIGITS) + 1;
	return (run < found->end || strcspn(rest, UPPER_CASE) < (size_t)(found->end - rest)) &&
	       looks_random((struct span){rest, found->end}, least);
}

static bool find_token(const char *at, struct span *found)
{
	for (size_t i = 0; i < ARRAY_SIZE(issuers); i++)
		for (const char *const *prefix = issuers[i].prefixes; *prefix; prefix++)
			if (*at == **prefix && string_starts(at, *prefix))
				return is_token(at, at + strlen(*prefix), issuers[i].least, found);
	return false;
}

static bool find_private_key(const char *at, struct span *found)
{
	if (!string_starts(at, "-----BEGIN "))
		return false;
	const char *label = at + strlen("-----BEGIN ");
	if (!memmem(label, strspn(label, UPPER_CASE DIGITS " "), "PRIVATE KEY", 11))
		return false;
	const char *end = strstr(label, "-----END ");
	if (end)
		end += 9 + strspn(end + 9, UPPER_CASE DIGITS " ");
	*found = (struct span){at, end ? end + strspn(end, "-") : at + strlen(at)};
	return true;
}

/* A URL ends at a blank, a quote, or the next URL of a list. */
static const char *end_of_url(const char *at)
{
	while (*at && !char_is_in(*at, BLANKS "\"<>") && !(*at == ':' && string_starts(at, "://")))
		at++;
	return at;
}

static const char *first_of(struct span span, const char *set)
{
	while (span.start < span.end && !char_is_in(*span.start, set))
		span.start++;
	return span.start;
}

static const char *last_at_sign(struct span span)
{
	while (span.end > span.start)
		if (*--span.end == '@')
			return starts_any_case(span.end, "@sha256:") ? NULL : span.end;
	return NULL;
}

/* The URL is given from after its "://". */
static bool find_user(struct span url, bool is_ssh, enum text_kind kind, struct span *found)
{
	struct span authority = {url.start, first_of(url, "/?#")};
	const char *colon = first_of(authority, ":@"), *sign = last_at_sign(authority);
	bool has_password = colon < authority.end && *colon == ':' && *url.start != '[';

	if (has_password) {
		const char *after = colon + 1 + strspn(colon + 1, DIGITS);

		if (after > colon + 1 && (after == authority.end || char_is_in(*after, ",;'")))
			return false;
		/* People leave a slash in a password unescaped. */
		if (!sign && colon + 1 < authority.end && colon[1] != '$')
			sign = last_at_sign(url);
	}
	if (!sign)
		return false;
	*found = (struct span){url.start, sign + 1};
	if (has_password && colon + 1 < sign)
		return kind != TEXT_PROSE || colon[1] != '$';
	return !is_ssh && looks_random((struct span){url.start, colon}, 16);
}

/*
 * The address of a webhook is its credential. Conda puts a token after /t/, and some registries put
 * one after the host.
 */
static bool find_in_path(struct span url, struct span *found)
{
	struct span part = {url.start, url.start};
	bool is_hook = false;

	url.end = first_of(url, "?#',");
	for (; part.end < url.end; part.start = part.end + 1) {
		bool after_t = part.start - url.start > 3 && starts_any_case(part.start - 3, "/t/");

		part.end = first_of((struct span){part.start, url.end}, "/");
		*found = (struct span){part.start - 1, part.end};
		if (matches((struct span){url.start, part.start}, ".fury.io/ dl.cloudsmith.io/",
			    false) &&
		    looks_random(part, 16))
			return true;
		*found = after_t ? (struct span){part.start - 3, part.end}
				 : (struct span){part.start, url.end};
		if ((is_hook || after_t) && looks_random(part, 20))
			return true;
		is_hook |= starts_any_case(part.start, "hooks.") ||
			   starts_any_case(part.start, "hook.") ||
			   starts_any_case(part.start, "webhook") ||
			   matches(part, "hook hooks", true);
	}
	return false;
}

/* Finds user:password@host:port, user:password@tcp(host), and Oracle's user/password@host. */
static bool find_user_without_scheme(const char *at, struct span *found)
{
	bool is_oracle = starts_any_case(at, "jdbc:oracle:thin:");
	const char *user = is_oracle ? at + strlen("jdbc:oracle:thin:") : at;
	const char *mark = skip_name(user), *sign, *port;

	if (mark == user || *mark != (is_oracle ? '/' : ':') || mark[1] == '$')
		return false;
	sign = last_at_sign((struct span){mark + 2, mark + 1 + strcspn(mark + 1, BLANKS "\"/:")});
	if (!sign)
		return false;
	port = skip_name(sign + 1);
	*found = (struct span){user, sign + !is_oracle};
	return is_oracle || *port == '(' || (*port == ':' && is_between(port[1], '0', '9'));
}

/* A value is inside quotes, or else runs to one of the stops or to a closing quote. */
static struct span value_at(const char *at, const char *stops)
{
	size_t escaped = *at == '\\' && char_is_in(at[1], "\"'");
	char quote = at[escaped];
	const char *end;

	if (char_is_in(quote, "\"'") || (quote == '{' && at[-1] == '=')) {
		quote = quote == '{' ? '}' : quote;
		at += escaped + 1;
		for (end = at; *end && *end != '\n' && *end != quote; end++) {
			if (*end == '\\' && escaped && end[1] == quote)
				break;
			end += *end == '\\' && quote == '"' && end[1];
		}
		/* The quote may have closed a string that ends with the key. */
		return (struct span){at, *end && *end != '\n' ? end : at};
	}
	for (end = at; *end && !char_is_in(*end, "\r\n") && !char_is_in(*end, stops); end++) {
		if (char_is_in(*end, "\"'") && (!end[1] || char_is_in(end[1], BLANKS ",;]}")))
			break;
		if (starts_any_case(end, "&amp;"))
			end += 4;
	}
	return (struct span){at, char_is_in(*at, "[{") ? at : end};
}

/* Finds key=value, "key": "value", Key: value and --key value. before is what precedes the key. */
static bool find_pair(const char *at, char before, enum text_kind kind, struct span *found)
{
	struct span key = {strncmp(at, "-D", 2) == 0 ? at + 2 : at, skip_name(at)};
	bool in_query = char_is_in(before, "?&"), quoted = char_is_in(*key.end, "\"'");
	const char *mark = key.end + quoted + strspn(key.end + quoted, " \t");
	bool is_option = starts_any_case(at, "--") && *key.end == ' ' && *mark != '=';
	bool is_header = *mark == ':' && !quoted;
	const char *value = is_option ? mark : mark + !!*mark;

	if (!is_option && *mark != '=' && !(*mark == ':' && (quoted || mark[1] == ' ')))
		return false;
	if (credential_key(key.start, (size_t)(key.end - key.start)) != NAMES_SECRET &&
	    !(in_query && matches(key, "sig signature code", false)))
		return false;
	if (*mark == ':' || mark > key.end)
		value += strspn(value, " \t");
	const bool vague = is_option || is_header || matches(key, "key keys auth code", false);
	if (matches(key, "authorization", false) &&
	    char_is_in(value[strspn(value, LOWER_CASE UPPER_CASE)], " "))
		value += strspn(value, LOWER_CASE UPPER_CASE) + 1;
	const char *stops = *mark == ':' ? " \t,}" : " \t";
	if (in_query || before == ';')
		stops = in_query ? " \t&#" : ";";
	*found = value_at(value, stops);
	/* "changeit" is the published password of Java's trust store. */
	if (found->start == found->end ||
	    matches(*found, "0 1 true false on off yes no none null changeit", true))
		return false;
	if ((kind == TEXT_PROSE || (vague && (kind == TEXT_VALUE || is_option))) &&
	    !looks_random((struct span){found->start, first_of(*found, ",;")}, 8))
		return false;
	/* Left alone, an option would take the next word, and a header would be sent empty. */
	if ((is_option || (is_header && kind != TEXT_CONFIG)) && found->start == value)
		found->start = at;
	return true;
}

static bool find_at(const char *text, const char *at, enum text_kind kind, struct span *found)
{
	char before = at > text ? at[-1] : ' ';

	if (before == ';' && matches((struct span){text, at}, "&amp;", false))
		before = '&';
	if (*at == ':' && starts_any_case(at, "://")) {
		struct span url = {at + 3, end_of_url(at + 3)};

		return find_user(url, matches((struct span){text, at}, "ssh", false), kind,
				 found) ||
		       find_in_path(url, found);
	}
	if (*at == '-' && find_private_key(at, found))
		return true;
	if (!is_name_part(*at) || is_name_part(before))
		return false;
	if (starts_any_case(at, "bearer ")) {
		*found = value_at(at + 7, " \t,");
		if (looks_random(*found, 16))
			return true;
	}
	return find_token(at, found) ||
	       (char_is_in(before, BLANKS "\"'=") && find_user_without_scheme(at, found)) ||
	       (char_is_in(before, BLANKS "\"'=;&?,{(:") && find_pair(at, before, kind, found));
}

bool credential_in(const char *text, enum text_kind kind)
{
	struct span found;

	for (const char *at = text; *at; at++)
		if (find_at(text, at, kind, &found))
			return true;
	return false;
}

void credential_strip(const char *text, enum text_kind kind, struct buf *out)
{
	AUTO_BUF rest = {0};
	struct span found;

	/* The search goes on in the text, as credentials may overlap. The copy gets NULs. */
	buf_add(&rest, text, strlen(text));
	out->failed |= rest.failed;
	for (size_t i = 0; i < rest.length; i++)
		if (rest.data[i] && find_at(text, text + i, kind, &found))
			memset(rest.data + (found.start - text), 0,
			       (size_t)(found.end - found.start));
	for (size_t i = 0; i < rest.length; i += strlen(rest.data + i) + 1)
		buf_add(out, rest.data + i, strlen(rest.data + i));
}
