/*
 * Each format's reader drops comments and the values of secret keys. What is left then loses the
 * credentials inside its values. A reader returns false for what it does not understand.
 */
#include "util/redact.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

#include "util/array.h"
#include "util/ascii.h"
#include "util/credential.h"
#include "util/json.h"
#include "util/path.h"

enum format {
	NPMRC,
	YARNRC,
	INI,
	PROPERTIES,
	TOML,
	YAML,
	BUNDLER,
	XML,
	JSON,
	ONLY_CREDENTIALS
};

/* A key that only mentions a secret may name a scope or a registry, with a URL or a table. */
static bool is_secret(const char *key, size_t length, const char *value)
{
	enum secret_key verdict = credential_key(key, length);

	value += strspn(value, BLANKS "\"'");
	if (strcmp(value, "true") == 0 || strcmp(value, "false") == 0)
		return false;
	return verdict == NAMES_SECRET ||
	       (verdict == MENTIONS_SECRET && *value && !char_is_in(*value, "{<") &&
		!string_starts(value, "http://") && !string_starts(value, "https://"));
}

/* Keys and values */

/* Gives the end of the string that starts here, or NULL if it has none. */
static const char *skip_string(const char *at, enum format format)
{
	char quote = *at;
	size_t width = format == TOML && at[1] == quote && at[2] == quote ? 3 : 1;

	for (const char *end = at + width; *end; end++) {
		if ((*end == '\\' && quote == '"' && end[1]) ||
		    (format != TOML && quote == '\'' && string_starts(end, "''"))) {
			end++;
		} else if (strncmp(end, at, width) == 0) {
			while (width == 3 && end[3] == quote)
				end++;
			return end + width;
		} else if (*end == '\n' && format == TOML && width == 1) {
			break;
		}
	}
	return NULL;
}

/* Joins continued lines, and undoes the escapes that would hide a URL. */
static const char *read_property(const char *at, struct buf *entry)
{
	bool in_value = false;

	while (*at && *at != '\n') {
		if (string_starts(at, "\\\n")) {
			at += 2 + strspn(at + 2, " \t\f");
			continue;
		}
		in_value |= char_is_in(*at, "=: ");
		if (*at == '\\' && in_value && char_is_in(at[1], ":=/@"))
			at++;
		else if (*at == '\\' && at[1])
			buf_add(entry, at++, 1);
		buf_add(entry, at++, 1);
	}
	return at;
}

/* Reads a line, or more while a string or bracket is open, less comments. NULL if malformed. */
static const char *read_entry(const char *at, enum format format, struct buf *entry)
{
	bool nests = format == TOML || format == YAML;
	const char *comments = format == PROPERTIES ? "#!" : nests ? "#" : "#;";
	char last = '\0';
	size_t depth = 0;

	if (format == PROPERTIES && !char_is_in(*at, comments))
		return read_property(at, entry);
	while (at && *at && (*at != '\n' || depth)) {
		const char *yaml_openers = depth ? ":[{," : ":-";
		/* Elsewhere a quote or a bracket is part of an unquoted value. */
		bool opens = format == TOML || !last ||
			     char_is_in(last, format == YAML ? yaml_openers : "=");
		const char *next = at + 1;

		if (char_is_in(*at, comments) &&
		    (!last || format == TOML || format == NPMRC || char_is_in(at[-1], BLANKS))) {
			at += strcspn(at, "\n");
			continue;
		}
		if (opens && char_is_in(*at, "\"'") && format != INI)
			next = skip_string(at, format);
		else if (nests && opens && char_is_in(*at, "[{"))
			depth++;
		else if (depth && char_is_in(*at, "]}"))
			depth--;
		if (next)
			buf_add(entry, at, (size_t)(next - at));
		if (!char_is_in(*at, BLANKS))
			last = *at;
		at = next;
	}
	while (entry->length && char_is_in(entry->data[entry->length - 1], BLANKS))
		entry->data[--entry->length] = '\0';
	return depth ? NULL : at;
}

/* Where the key ends, or NULL if the entry has none. */
static const char *find_separator(const char *entry, enum format format)
{
	static const char *const separators[] = {
		[NPMRC] = "=", [YARNRC] = " \t", [INI] = "=:",	  [PROPERTIES] = "=: \t\f",
		[TOML] = "=",  [YAML] = ":",	 [BUNDLER] = ":",
	};

	for (const char *at = entry; at && *at && !char_is_in(*entry, "[{");) {
		if (char_is_in(*at, separators[format]) &&
		    (format < YAML || !at[1] || char_is_in(at[1], BLANKS)))
			return at;
		if (char_is_in(*at, "\"'") && (at == entry || format == TOML))
			at = skip_string(at, format);
		else
			at += *at == '\\' && at[1] ? 2 : 1;
	}
	return NULL;
}

static bool is_secret_entry(const char *key, const char *separator, enum format format)
{
	const char *value = separator + strspn(separator, " \t=:");

	/* What npm has before a colon is a scope or a registry. */
	for (const char *at = key; format <= YARNRC && at < separator - 1; at++)
		if (*at == ':')
			key = at + 1;
	return is_secret(key, (size_t)(separator - key), value);
}

struct reader {
	enum format format;
	bool started;	   /* an entry with a key has been seen */
	bool secret_table; /* in TOML, such as Poetry's [pypi-token] */
	bool dropping;	   /* what is indented further than the column belongs to a secret */
	size_t column;
};

static bool put_entry(struct reader *reader, size_t indent, const char *entry, struct buf *out)
{
	enum format format = reader->format;
	bool is_item = format == YAML && entry[0] == '-' && (!entry[1] || entry[1] == ' ');
	const char *key = is_item ? entry + strspn(entry, "- ") : entry;
	const char *separator = find_separator(key, format);
	bool continues = format == INI && reader->started && indent > reader->column;
	bool is_stray = !indent && !is_item && !string_starts(entry, "---") && *entry != '{';

	if (reader->dropping && indent + is_item > reader->column)
		return true;
	reader->dropping = false;
	if (*entry == '[' && format < YAML && !continues) {
		reader->started = false;
		reader->secret_table = format == TOML && !strchr(entry, '.') &&
				       credential_key(entry, strlen(entry)) == NAMES_SECRET;
	} else if (separator && !continues) {
		reader->started = true;
		reader->column = indent + (size_t)(key - entry);
		if (reader->secret_table || is_secret_entry(key, separator, format)) {
			reader->dropping = format == INI || format >= YAML || format == YARNRC;
			/* A build script fails on a missing property, and Yarn on an empty map. */
			if (format == PROPERTIES || format == YAML)
				buf_addf(out, "%*s%.*s%s\n", (int)indent, "",
					 (int)(separator - entry), entry,
					 format == YAML ? ": \"\"" : "=");
			return true;
		}
	} else if (format == NPMRC || format == YARNRC || format == PROPERTIES) {
		/* A word alone is a switch, or a token that was pasted in. */
		if (entry[strspn(entry, LOWER_CASE ".-:")])
			return true;
	} else if (format >= YAML ? is_stray : !continues) {
		return false;
	}
	buf_addf(out, "%*s%s\n", (int)indent, "", entry);
	return true;
}

static bool redact_lines(const char *at, enum format format, struct buf *out)
{
	struct reader reader = {.format = format};
	AUTO_BUF kept = {0};

	for (; *at; at += *at != '\0') {
		const size_t indent = strspn(at, " \t\f");
		AUTO_BUF entry = {0};

		at = read_entry(at + indent, format, &entry);
		out->failed |= entry.failed;
		if (!at || entry.failed ||
		    (entry.length && !put_entry(&reader, indent, entry.data, &kept)))
			return false;
	}
	credential_strip(buf_text(&kept), TEXT_CONFIG, out);
	out->failed |= kept.failed;
	return true;
}

/* XML */

static void put_stripped(const char *text, size_t length, struct buf *out)
{
	AUTO_BUF copy = {0};

	buf_add(&copy, text, length);
	credential_strip(buf_text(&copy), TEXT_CONFIG, out);
	out->failed |= copy.failed;
}

struct attribute {
	const char *name, *value; /* the value starts after its quote */
	size_t name_length, length;
};

/* Moves past the next attribute of a tag, if there is one. */
static bool read_attribute(const char **at, struct attribute *attribute)
{
	const char *name = *at + strspn(*at, BLANKS), *quote, *end;
	size_t length = strcspn(name, BLANKS "=<>/");

	quote = name + length + strspn(name + length, BLANKS "=");
	if (!length || !char_is_in(*quote, "\"'") || !(end = strchr(quote + 1, *quote)))
		return false;
	*attribute = (struct attribute){name, quote + 1, length, (size_t)(end - quote - 1)};
	*at = end + 1;
	return true;
}

/* NuGet writes a setting as <add key="..." value="..."/>. */
static bool is_key(const struct attribute *attribute)
{
	return attribute->name_length == 3 && strncasecmp(attribute->name, "key", 3) == 0;
}

/* Gives the end of the attributes that start here. */
static const char *put_attributes(const char *at, struct buf *out)
{
	struct attribute one;
	bool secret = false;

	for (const char *ahead = at; read_attribute(&ahead, &one);)
		secret |= is_key(&one) && credential_key(one.value, one.length) == NAMES_SECRET;
	while (read_attribute(&at, &one)) {
		buf_addf(out, " %.*s=%c", (int)one.name_length, one.name, one.value[-1]);
		if (is_key(&one) || !(credential_key(one.name, one.name_length) ||
				      (secret && !string_starts(one.value, "http"))))
			put_stripped(one.value, one.length, out);
		buf_add(out, one.value - 1, 1);
	}
	return at + strspn(at, BLANKS);
}

static const char *skip_past(const char *at, const char *end)
{
	at = strstr(at, end);
	return at ? at + strlen(end) : NULL;
}

/* Gives what follows the element, or NULL if it is malformed. */
static const char *put_element(const char *at, int depth, struct buf *out)
{
	const char *name = at + 1;
	size_t length = *at == '<' ? strcspn(name, BLANKS "<>/") : 0;
	AUTO_BUF unseen = {0};

	if (!length || char_is_in(*name, "!?") || depth > 32)
		return NULL;
	buf_add(out, at, length + 1);
	at = put_attributes(name + length, out);
	if (string_starts(at, "/>")) {
		buf_add(out, "/>", 2);
		return at + 2;
	}
	if (*at++ != '>')
		return NULL;
	buf_add(out, ">", 1);
	const bool has_markup = string_starts(at + strspn(at, BLANKS), "<!");
	struct buf *content = is_secret(name, length, has_markup ? "text" : at) ? &unseen : out;
	while (at && *at && !string_starts(at, "</")) {
		const char *from = at;

		if (string_starts(at, "<!--")) {
			at = skip_past(at + 4, "-->");
		} else if (string_starts(at, "<?")) {
			at = skip_past(at, "?>");
		} else if (string_starts(at, "<![CDATA[")) {
			if (!(at = skip_past(at, "]]>")))
				break;
			buf_add(content, from, 9);
			put_stripped(from + 9, (size_t)(at - from) - 12, content);
			buf_add(content, "]]>", 3);
		} else if (*at == '<') {
			at = put_element(at, depth + 1, content);
		} else {
			at += strcspn(at, "<");
			put_stripped(from, (size_t)(at - from), content);
		}
	}
	if (!at || !*at || strncmp(at + 2, name, length) != 0)
		return NULL;
	buf_addf(out, "</%.*s>", (int)length, name);
	at += 2 + length;
	at += strspn(at, BLANKS);
	return *at == '>' ? at + 1 : NULL;
}

static bool redact_xml(const char *at, struct buf *out)
{
	/* The declaration names the encoding. */
	if (string_starts(at, "<?xml ")) {
		buf_add(out, at, 5);
		at = put_attributes(at + 5, out);
		buf_add(out, "?>\n", 3);
		at = string_starts(at, "?>") ? at + 2 : NULL;
	}
	while (at &&
	       (at += strspn(at, BLANKS), string_starts(at, "<!--") || string_starts(at, "<?")))
		at = at[1] == '!' ? skip_past(at + 4, "-->") : skip_past(at, "?>");
	at = at ? put_element(at, 0, out) : NULL;
	buf_add(out, "\n", 1);
	return at;
}

/* JSON */

/* False without memory. Jansson has limited the depth. */
static bool clean_json(json_t *value)
{
	AUTO_BUF text = {0};
	const char *key;
	json_t *member;
	size_t index;
	void *next;

	json_array_foreach (value, index, member)
		if (!clean_json(member))
			return false;
	json_object_foreach_safe(value, next, key, member)
	{
		if (credential_key(key, strlen(key)) || credential_in(key, TEXT_CONFIG))
			json_object_del(value, key);
		else if (!clean_json(member))
			return false;
	}
	if (!json_is_string(value))
		return true;
	credential_strip(json_string_value(value), TEXT_CONFIG, &text);
	return !text.failed && json_string_set_nocheck(value, buf_text(&text)) == 0;
}

static bool redact_json(const char *text, struct buf *out)
{
	AUTO_JSON root = json_parse(text, strlen(text), 0, &(json_error_t){0});
	AUTO_FREE char *copy = NULL;

	out->failed |= errno == ENOMEM;
	if (!json_is_object(root))
		return false;
	if (clean_json(root) && (copy = json_dumps(root, JSON_COMPACT)))
		buf_addf(out, "%s\n", copy);
	out->failed |= !copy;
	return true;
}

/* Copies the text without a byte-order mark, and ends every line with a line feed alone. */
static void normalize(const char *text, size_t length, struct buf *out)
{
	for (size_t i = length >= 3 && string_starts(text, BYTE_ORDER_MARK) ? 3 : 0; i < length;
	     i++)
		if (text[i] != '\r' || i + 1 == length || text[i + 1] != '\n')
			buf_add(out, text[i] == '\r' ? "\n" : text + i, 1);
}

bool redact(const char *name, const char *text, size_t length, struct buf *out)
{
	static const struct {
		const char *pattern;
		enum format format;
		const char *empty;
	} files[] = {
		{".yarnrc", YARNRC, ""},
		{".pypirc", INI, ""},
		{"pip.*", INI, ""},
		{"*.properties", PROPERTIES, ""},
		{"*.toml", TOML, ""},
		{"*.yml", YAML, "{}\n"},
		{"*.yaml", YAML, "{}\n"},
		{"*condarc", YAML, "{}\n"},
		{"*gemrc", YAML, "{}\n"},
		{"config", BUNDLER, "{}\n"},
		{"*.xml", XML, "<settings/>\n"},
		{"nuget.config", XML, "<configuration/>\n"},
		{"auth.json", ONLY_CREDENTIALS, "{}\n"},
		{"*.json", JSON, "{}\n"},
		{"*", NPMRC, ""},
	};
	AUTO_BUF source = {0};
	AUTO_BUF copy = {0};
	bool understood = length && length <= REDACT_MOST_BYTES && !memchr(text, '\0', length);
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(files) &&
	       fnmatch(files[i].pattern, path_last(name), FNM_CASEFOLD) != 0)
		i++;
	if (understood)
		normalize(text, length, &source);
	if (!understood || files[i].format == ONLY_CREDENTIALS)
		understood = false;
	else if (files[i].format == XML)
		understood = redact_xml(buf_text(&source), &copy);
	else if (files[i].format == JSON)
		understood = redact_json(buf_text(&source), &copy);
	else
		understood = redact_lines(buf_text(&source), files[i].format, &copy);
	out->failed |= source.failed || copy.failed;
	buf_addf(out, "%s", understood && copy.length ? copy.data : files[i].empty);
	return !out->failed;
}
