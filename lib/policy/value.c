/* key_parse(): what each type of value may look like. */
#include <strings.h>

#include "access/hosts.h"
#include "policy/slip.h"
#include "protocol/ports.h"
#include "util/ascii.h"
#include "util/path.h"

struct unit {
	const char *name;
	int64_t factor;
};

static const struct unit size_units[] = {
	{"", 1},	  {"b", 1},	   {"k", BIT(10)},   {"kb", BIT(10)},  {"kib", BIT(10)},
	{"m", BIT(20)},	  {"mb", BIT(20)}, {"mib", BIT(20)}, {"g", BIT(30)},   {"gb", BIT(30)},
	{"gib", BIT(30)}, {"t", BIT(40)},  {"tb", BIT(40)},  {"tib", BIT(40)}, {0},
};
static const struct unit duration_units[] = {
	{"", 1000}, {"ms", 1}, {"s", 1000}, {"m", 60000}, {"h", 3600000}, {0},
};
static const struct unit thousandths[] = {{"", 1000}, {0}};
static const struct unit ones[] = {{"", 1}, {0}};

/* strtod() will not do, since its decimal point follows the host's locale. */
static bool parse_amount(const char *text, const struct unit *unit, int64_t *number)
{
	const int64_t largest = BIT(52);
	int64_t whole = 0, fraction = 0, scale = 1;

	if (!char_is_in(text[text[0] == '.'], DIGITS))
		return false;
	for (; char_is_in(*text, DIGITS) && whole <= largest; text++)
		whole = whole * 10 + (*text - '0');
	if (*text == '.' && unit != ones)
		for (text++; char_is_in(*text, DIGITS); text++)
			if (scale < 1000000) {
				fraction = fraction * 10 + (*text - '0');
				scale *= 10;
			}
	text += strspn(text, " ");
	while (unit->name && strcasecmp(unit->name, text) != 0)
		unit++;
	if (!unit->name || whole > largest / unit->factor)
		return false;
	*number = whole * unit->factor + fraction * unit->factor / scale;
	return true;
}

int key_parse_switch(const char *text)
{
	const int at =
		strings_find_any_case(WORDS("off", "on", "false", "true", "no", "yes"), text);

	return at < 0 ? -1 : at % 2;
}

int key_find_choice(const char *const *choices, const char *text)
{
	if (choices == backend_choices && strcasecmp(text, "landlock") == 0)
		return CHOOSE_NAMED + SBX_BACKEND_SECCOMP;
	/* YAML tools rewrite `off` as `false`. */
	return strings_find_any_case(choices, key_parse_switch(text) == 0 ? "off" : text);
}

static const char *check_path(enum key key, const char *text)
{
	if (!*text || strlen(text) >= PATH_MAX)
		return *text ? "a path that is not too long" : "a path";
	if (key == KEY_COMMANDS_DENY && (strpbrk(text, "*?") || text[strlen(text) - 1] == '/'))
		return "a program's name or path, and not a pattern or a folder";
	if (key == KEY_DEVICES && !string_starts(text, "/dev/"))
		return strcmp(text, ":gpu") == 0 ? NULL : "a path in /dev, or :gpu";
	if (text[0] != ':' || (key == KEY_READ && strcmp(text, ":system") == 0) ||
	    (key == KEY_WRITE && strcmp(text, ":autorun") == 0) ||
	    ((key == KEY_DENY || key == KEY_EXPOSE) && strcmp(text, ":secrets") == 0))
		return NULL;
	return "a path, :system under read, :autorun under write, or :secrets under deny or "
	       "expose; write ./ before any other colon";
}

static bool is_target(const char *text)
{
	return text[0] == '/' && text[1] && strlen(text) < PATH_MAX && path_is_tidy(text);
}

/* Gives what follows the path, or NULL. */
static const char *take_path(const char *text, char *path)
{
	size_t length = 0;

	for (; *text && *text != ':' && length < PATH_MAX - 1; text++) {
		text += text[0] == '\\' && (text[1] == ':' || text[1] == '\\');
		path[length++] = *text;
	}
	path[length] = '\0';
	return *text && *text != ':' ? NULL : text;
}

bool key_tidy_target(char *target)
{
	size_t length = strlen(target), skip = 0;
	char whole[PATH_MAX];

	if (length > 1 && target[length - 1] == '/')
		target[--length] = '\0';
	while (string_starts(target + skip, "./"))
		skip += 2;
	memmove(target, target + skip, length - skip + 1);
	return path_join_into(whole, "/", target) && is_target(whole) && target[0] != '~';
}

bool key_split_mount(const char *text, struct mount_value *mount)
{
	text = take_path(text, mount->source);
	text = text && *text ? take_path(text + 1, mount->target) : NULL;
	if (!text)
		return false;

	mount->writable = strcmp(text, ":rw") == 0;
	return (!*text || mount->writable || strcmp(text, ":ro") == 0) &&
	       !check_path(KEY_MOUNTS, mount->source) &&
	       (mount->source[0] != '~' || strchr("/", mount->source[1])) &&
	       key_tidy_target(mount->target);
}

static bool is_host_name(const char *text)
{
	const size_t length = strspn(text, LOWER_CASE UPPER_CASE DIGITS ".-");

	return length && length <= 64 && !text[length] && !strchr(".-", text[0]);
}

static bool is_credential(const char *text)
{
	const size_t name = strspn(text, LOWER_CASE UPPER_CASE DIGITS "_");

	return name && text[name] == '@' &&
	       destination_parse(text + name + 1, &(struct destination){0});
}

/* NULL if the value is good, and otherwise what was expected. */
static const char *check(enum key key, const char *text, int64_t *number)
{
	switch (key_table[key].type) {
	case TYPE_CHOICE:
		*number = key_find_choice(key_table[key].choices, text);
		return *number < 0 ? "one of" : NULL;
	case TYPE_SWITCH:
		*number = key_parse_switch(text);
		return *number < 0 ? "on or off, true or false" : NULL;
	case TYPE_PATH:
		return check_path(key, text);
	case TYPE_TARGET:
		return is_target(text) ? NULL : "a plain absolute path, such as /workspace";
	case TYPE_MOUNT:
		return key_split_mount(text, &(struct mount_value){0})
			       ? NULL
			       : "SOURCE:TARGET, and then perhaps :ro or :rw; a target is a plain "
				 "path, and cannot lead outside by \"..\"";
	case TYPE_HOSTNAME:
		return is_host_name(text) ? NULL : "up to 64 letters, digits, dots and hyphens";
	case TYPE_DESTINATION:
		return destination_parse(text, &(struct destination){0})
			       ? NULL
			       : "a name, *.name or an address, and then perhaps :PORT";
	case TYPE_CREDENTIAL:
		return is_credential(text)
			       ? NULL
			       : "a variable's name, without $ or its value, and a host "
				 "as under hosts, such as GH_TOKEN@api.github.com";
	case TYPE_PORT:
		return published_port_parse(text, &(struct published_port){0})
			       ? NULL
			       : "a port such as 3000, or the host's and the sandbox's, such as "
				 "8080:3000; 0:3000 picks the host's";
	case TYPE_NAME:
		return *text && !strchr(text, '=') ? NULL : "a variable's name";
	case TYPE_ASSIGNMENT:
		return *text != '=' && strchr(text, '=') ? NULL : "NAME=VALUE";
	case TYPE_SIZE:
		return parse_amount(text, size_units, number) ? NULL : "a size such as 512M";
	case TYPE_DURATION:
		return parse_amount(text, duration_units, number)
			       ? NULL
			       : "a duration such as 500ms, 30s, 5m or 1h";
	case TYPE_THOUSANDTHS:
		return parse_amount(text, thousandths, number) ? NULL : "a number such as 0.5 or 2";
	case TYPE_COUNT:
		return parse_amount(text, ones, number) ? NULL : "a whole number";
	default:
		return *text ? NULL : "some text";
	}
}

bool key_parse(enum key key, const char *text, int64_t *number, struct buf *why)
{
	const struct key_info *info = &key_table[key];

	*number = 0;
	const char *expected = check(key, text, number);
	if (!expected && info->type >= TYPE_SIZE && *number == 0 && !info->zero_ok)
		expected = "more than zero; leave the key out to have no limit";
	if (!expected && (key == KEY_UID || key == KEY_GID) && *number >= UINT32_MAX)
		expected = "an id below 4294967295";
	if (expected) {
		/* That text may be the secret itself. */
		if (info->type == TYPE_CREDENTIAL)
			buf_addf(why, "bad value: expected %s", expected);
		else
			buf_addf(why, "bad value \"%.100s\": expected %s", text, expected);
		for (int i = 0; info->choices && info->choices[i]; i++)
			buf_addf(why, "%s %s", i ? "," : "", info->choices[i]);
		return false;
	}
	if (info->refused && info->refused & BIT(*number)) {
		buf_addf(why, "\"%.100s\" is not supported by this release", text);
		return false;
	}
	return !slip_find(key, text, why);
}
