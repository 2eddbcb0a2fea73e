/* SPDX-License-Identifier: MIT */
#include "change_sets.h"

#include "owned.h"

static void release_changes(void *changes)
{
	sbx_changes_free(changes);
}

sbx_changes *owned_changes(sbx_changes *changes)
{
	return defer(release_changes, changes);
}

sbx_changes *changes_of(const sbx_result *result)
{
	sbx_policy *policy = owned_policy("");
	sbx_changes *changes = NULL;

	add_test_settings(policy);
	ck_assert_ptr_nonnull(sbx_result_changes_id(result));
	OK(sbx_changes_open(owned_manager(policy), sbx_result_changes_id(result), &changes, &err));
	return owned_changes(changes);
}

void need_staging(void)
{
	if (!namespaces_in_use())
		skip("changes: stage needs namespaces");
}
