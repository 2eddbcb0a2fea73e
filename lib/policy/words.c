/* Each word is a letter, some numbers that each end in a space, and then any text. */
#include "policy/words.h"

#include <inttypes.h>
#include <stdlib.h>

bool policy_encode(const sbx_policy *policy, struct strv *words)
{
	const struct origin *origin = &policy->origin;
	bool ok = !policy->file || strv_addf(words, "f%s", policy->file);

	for (int key = 0; ok && key < KEY_COUNT; key++) {
		const struct setting *setting = &policy->settings[key];

		ok = !setting->stated || strv_addf(words, "s%d ", key);
		for (size_t i = 0; ok && i < setting->count; i++)
			ok = strv_addf(words, "v%d %d %d %s", key, setting->values[i].line,
				       setting->values[i].approved, setting->values[i].text);
	}
	for (size_t i = 0; ok && i < origin->denied_hosts.count; i++)
		ok = strv_addf(words, "d%s", origin->denied_hosts.items[i]);
	/* Last, since setting a key may change these. */
	return ok && strv_addf(words, "o%d %d %d %d %d %" PRId64 " ", (int)origin->format,
			       origin->no_slash_tmp, origin->no_tmpdir, origin->switched_off,
			       origin->search_depth, policy->best_effort);
}

static int next_number(const char **text)
{
	char *end;
	const int number = (int)strtol(*text, &end, 10);

	*text = end + (*end == ' ');
	return number;
}

static int decode_setting(char letter, const char *text, sbx_policy *policy, sbx_error **err)
{
	const int key = next_number(&text);

	if (key < 0 || key >= KEY_COUNT)
		return error_set(err, SBX_EHELPER, "the sandbox's policy is garbled");
	struct setting *setting = &policy->settings[key];

	setting->stated = true;
	if (letter == 's')
		return 0;
	const int line = next_number(&text), approved = next_number(&text);

	TRY(policy_put(policy, (enum key)key, text, line, err));
	setting->values[setting->count - 1].approved = approved;
	return 0;
}

int policy_decode_word(const char *word, sbx_policy *policy, sbx_error **err)
{
	struct origin *origin = &policy->origin;
	const char *text = word + (*word != '\0');

	if (*word == 'f' && !policy->file)
		return (policy->file = strdup(text)) ? 0 : error_nomem(err);
	if (*word == 'd')
		return strv_add(&origin->denied_hosts, text) ? 0 : error_nomem(err);
	if (*word != 'o')
		return decode_setting(*word, text, policy, err);
	origin->format = (enum format)next_number(&text);
	origin->no_slash_tmp = next_number(&text);
	origin->no_tmpdir = next_number(&text);
	origin->switched_off = next_number(&text);
	origin->search_depth = next_number(&text);
	policy->best_effort = next_number(&text);
	return 0;
}
