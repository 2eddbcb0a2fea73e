/* Files that mix settings and credentials. An input is tried in every format, and as a value. */
#include "fuzz.h"
#include "util/credential.h"
#include "util/redact.h"

static void try_file(const char *name, const char *input, size_t size)
{
	struct buf copy = {0};

	EXPECT(redact(name, input, size, &copy));
	EXPECT(strlen(buf_text(&copy)) == copy.length);
	if (strstr(name, ".json")) {
		json_t *root = json_loads(copy.data, 0, NULL);

		EXPECT(json_is_object(root) && !json_object_get(root, "auths"));
		json_decref(root);
	}
	buf_clear(&copy);
}

void fuzz_one(char *input, size_t size)
{
	static const char *const names[] = {
		".npmrc", ".yarnrc", "pip.conf",     "gradle.properties", "uv.toml",
		".gemrc", "config",  "settings.xml", "config.json"};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		try_file(names[i], input, size);
	for (enum text_kind kind = TEXT_PROSE; kind <= TEXT_CONFIG; kind++) {
		struct buf rest = {0};

		credential_strip(input, kind, &rest);
		EXPECT(credential_in(input, kind) == (rest.length < strlen(input)));
		buf_clear(&rest);
	}
}
