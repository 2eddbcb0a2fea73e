#include "policy/keys.h"

#include <ctype.h>
#include <sys/param.h>

#include "backend_names.h"

const char *const backend_choices[] = {"auto", "strongest", BACKEND_NAMES, NULL};

const char *const risk_choices[] = {"low", "medium", "high", "critical", NULL};

#define CHOICES(...) TYPE_CHOICE, .choices = ((const char *const[]){__VA_ARGS__, NULL})
#define LIST .list = true
#define ZERO_OK .zero_ok = true
#define COMMON .common = true
#define SENT .sent = true
#define GRANTABLE .grantable = true
#define RESTS_ON(guarantee) .rests_on = BIT(GUARANTEE_##guarantee)
#define LAX .lax = ~INT64_C(0)
#define KEY(id, key_name, ...) {.name = key_name, .type = __VA_ARGS__},

const struct key_info key_table[KEY_COUNT] = {
#include "protocol/keys.def"
};

int key_find(const char *name)
{
	for (int key = 0; key < KEY_COUNT; key++)
		if (strcmp(key_table[key].name, name) == 0)
			return key;
	return -1;
}

bool key_is_section(const char *name)
{
	size_t length = strlen(name);

	for (int key = 0; key < KEY_COUNT; key++)
		if (strncmp(key_table[key].name, name, length) == 0 &&
		    key_table[key].name[length] == '.')
			return true;
	return false;
}

enum {
	LONGEST = 40, /* of a name that is compared */
	LONG_WORD = 7 /* a name of this length may hold two typing errors */
};

/* How many letters must be added, dropped, changed or swapped to turn typed into known. */
static size_t distance(const char *typed, const char *known)
{
	const size_t length = strnlen(known, LONGEST);
	size_t rows[3][LONGEST + 1] = {{0}}, i = 0;

	for (size_t j = 0; j <= length; j++)
		rows[0][j] = j;
	for (; i < LONGEST && typed[i]; i++) {
		const size_t *before = rows[(i + 2) % 3], *above = rows[i % 3];
		const int letter = tolower((unsigned char)typed[i]);
		size_t *row = rows[(i + 1) % 3];

		row[0] = i + 1;
		for (size_t j = 1; j <= length; j++) {
			row[j] = MIN(above[j - 1] + (letter != known[j - 1]),
				     MIN(above[j], row[j - 1]) + 1);
			if (i && j > 1 && letter == known[j - 2] &&
			    tolower((unsigned char)typed[i - 1]) == known[j - 1])
				row[j] = MIN(row[j], before[j - 2] + 1);
		}
	}
	return rows[i % 3][length];
}

static bool is_near(size_t cost, const char *known)
{
	const char *dot = strchr(known, '.');

	return cost <= (strlen(dot ? dot + 1 : known) < LONG_WORD ? 1U : 2U);
}

int key_find_near(const char *name)
{
	int nearest = -1;
	size_t least = SIZE_MAX;

	for (int key = 0; key < KEY_COUNT; key++) {
		const char *known = key_table[key].name;
		const size_t cost = distance(name, known);

		if (cost < least && is_near(cost, known)) {
			least = cost;
			nearest = key;
		}
	}
	return nearest;
}

const char *key_nearest(const char *name)
{
	const char *nearest = NULL;
	size_t least = SIZE_MAX;

	for (int key = 0; key < KEY_COUNT; key++) {
		const char *known = key_table[key].name, *dot = strchr(known, '.');
		size_t cost = 2 * distance(name, known);

		/* The section is easily forgotten: "timeout" means limits.timeout. */
		if (dot)
			cost = MIN(cost, 2 * distance(name, dot + 1) + 1);
		if (cost < least && is_near(cost / 2, known)) {
			least = cost;
			nearest = known;
		}
	}
	return nearest;
}

bool key_restricts(enum key key, int64_t number)
{
	const int64_t lax = key_table[key].lax;

	return !lax || (lax != -1 && !(lax & BIT(number)));
}
