/* sbx_policy: making one, and setting its keys. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/export.h"
#include "policy/document.h"
#include "util/path.h"

/* file is absolute, or NULL. */
static int build(const char *file, const char *text, size_t length, sbx_policy **policy,
		 sbx_error **err)
{
	sbx_policy *built = calloc(1, sizeof(*built));
	int rc = built && (!file || (built->file = strdup(file))) ? 0 : error_nomem(err);

	if (rc == 0 && length)
		rc = policy_read(built, text, length, err);
	if (rc < 0)
		policy_free(built);
	else
		*policy = built;
	return rc;
}

SBX_EXPORT int sbx_policy_new(sbx_policy **policy, sbx_error **err)
{
	REQUIRE(policy);
	return build(NULL, "", 0, policy, err);
}

SBX_EXPORT int sbx_policy_parse(const char *text, sbx_policy **policy, sbx_error **err)
{
	REQUIRE(text, policy);
	return build(NULL, text, strlen(text), policy, err);
}

SBX_EXPORT int sbx_policy_load(const char *path, sbx_policy **policy, sbx_error **err)
{
	char cwd[PATH_MAX] = "/";
	AUTO_BUF text = {0};

	REQUIRE(path, policy);
	/* Of a file that is too large, enough is read for the parser to say so. */
	if ((path[0] != '/' && !getcwd(cwd, sizeof(cwd))) ||
	    (!buf_add_file(&text, path, DOCUMENT_MOST_BYTES) && text.length <= DOCUMENT_MOST_BYTES))
		return errno == ENOMEM
			       ? error_nomem(err)
			       : error_errno(err, SBX_EPOLICY, "cannot read the policy %s", path);
	AUTO_FREE char *file = path_join(cwd, path);
	return file ? build(file, text.data, text.length, policy, err) : error_nomem(err);
}

SBX_EXPORT int sbx_policy_set(sbx_policy *policy, const char *key, const char *value,
			      sbx_error **err)
{
	REQUIRE(policy, key, value);
	const int found = policy_find_key(policy, 0, key, err);
	return found < 0 ? found : policy_put(policy, (enum key)found, value, 0, err);
}

SBX_EXPORT void sbx_policy_free(sbx_policy *policy)
{
	policy_free(policy);
}
