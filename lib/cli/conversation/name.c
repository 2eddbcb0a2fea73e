/* Finding a conversation's sandboxes by their names. */
#include <inttypes.h>
#include <string.h>

#include "cli/conversation/conversation.h"

/* FNV-1a */
uint64_t conversation_digest(uint64_t digest, const char *text)
{
	do
		digest = (digest ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
	while (*text++);
	return digest;
}

char *conversation_name(const char *id)
{
	return text_format("agent-%016" PRIx64, conversation_digest(DIGEST_START, id));
}

static bool stop(const char *name)
{
	sbx_sandbox *sandbox = NULL;
	sbx_error *error = NULL;
	int rc = sbx_sandbox_open(name, &sandbox, &error);

	if (rc == 0)
		rc = sbx_sandbox_stop(sandbox, &error);
	if (rc < 0 && rc != SBX_EINVAL)
		cli_say(stderr, "sbx: warning: cannot stop the sandbox %s: %s", name,
			sbx_error_message(error));
	sbx_error_free(error);
	sbx_sandbox_free(sandbox);
	return rc == 0;
}

/* Where sandboxes cannot be listed, none can have been started. */
bool conversation_stop(const char *id, const char *spared)
{
	AUTO_TEXT *start = conversation_name(id);
	char *json = NULL;
	bool any = false;

	if (sbx_sandbox_list_json(&json, NULL) < 0)
		return false;
	json_auto_t *list = cli_need(json_loads(json, 0, NULL));
	const json_t *sandboxes = json_object_get(list, "sandboxes");

	sbx_string_free(json);
	for (size_t i = 0; i < json_array_size(sandboxes); i++) {
		const char *name = text_member(json_array_get(sandboxes, i), "name", "");

		if (text_after(name, start) && !(spared && strcmp(name, spared) == 0))
			any |= stop(name);
	}
	return any;
}
