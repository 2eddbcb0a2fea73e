/* The keys that put other things in the sandbox than the host has there. */
#include <limits.h>
#include <stdlib.h>

#include "access/rule.h"
#include "policy/compile.h"

/* As patterns for /dev. */
static const char *const gpu_devices[] = {"dri", "nvidia*", "kfd", "dxg", "accel*", NULL};

static int compile_devices(const sbx_policy *policy, struct sandbox_plan *plan, sbx_error **err)
{
	const struct setting *devices = &policy->settings[KEY_DEVICES];

	for (size_t i = 0; i < devices->count; i++)
		if (devices->values[i].text[0] == ':'
			    ? !strv_add_all(&plan->access.device, gpu_devices)
			    : !strv_add(&plan->access.device, devices->values[i].text))
			return error_nomem(err);
	return 0;
}

static int compile_tmpfs(const sbx_policy *policy, const struct host *host,
			 struct sandbox_plan *plan, sbx_error **err)
{
	const struct setting *folders = &policy->settings[KEY_TMPFS];
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < folders->count; i++) {
		char *path;

		rc = host_expand(host, policy, KEY_TMPFS, &folders->values[i], NULL, &path, err);
		if (rc == 0 && !strv_take(&plan->access.tmpfs, path))
			rc = error_nomem(err);
	}
	if (rc == 0 && policy_number(policy, KEY_TMP) == TMP_PRIVATE &&
	    !strv_merge(&plan->access.tmpfs, (const char *const[]){"/tmp", NULL}))
		return error_nomem(err);
	return rc;
}

int policy_compile_mounts(const sbx_policy *policy, const struct host *host,
			  struct sandbox_plan *plan, sbx_error **err)
{
	const struct setting *mounts = &policy->settings[KEY_MOUNTS];
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < mounts->count; i++) {
		struct mount_value mount;
		char *source;

		key_split_mount(mounts->values[i].text, &mount);
		rc = host_expand(
			host, policy, KEY_MOUNTS,
			&(struct value){.text = mount.source, .line = mounts->values[i].line}, NULL,
			&source, err);
		if (rc == 0 && !(strv_take(&plan->access.mount, source) &&
				 strv_add(&plan->access.mount, mount.target) &&
				 strv_add(&plan->access.mount, mount.writable ? "rw" : "ro")))
			rc = error_nomem(err);
	}
	if (rc == 0)
		rc = compile_tmpfs(policy, host, plan, err);
	return rc < 0 ? rc : compile_devices(policy, plan, err);
}

bool policy_grant_mounts(struct sandbox_plan *plan, bool for_reading_too)
{
	bool ok = true;

	for (size_t i = 0; ok && i < plan->access.mount.count; i += MOUNT_WORDS) {
		char *const *words = plan->access.mount.items + i;
		bool writes = MOUNT_IS_WRITABLE(words) && !MOUNT_IS_SPECS(words);

		if (writes || for_reading_too)
			ok = rule_add(&plan->access,
				      &(struct rule){writes ? RULE_WRITE : RULE_READ, FROM_MOUNT, 0,
						     -1, words[MOUNT_SOURCE]});
	}
	return ok;
}

bool policy_fit_namespaces(const sbx_policy *policy, struct sandbox_plan *plan)
{
	plan->access.hermetic = policy_number(policy, KEY_HERMETIC);
	plan->access.native_mounts =
		plan->access.hermetic || plan->access.mount.count || plan->access.tmpfs.count;
	plan->uid = policy_states(policy, KEY_UID) ? policy_number(policy, KEY_UID) + 1 : 0;
	plan->gid = policy_states(policy, KEY_GID) ? policy_number(policy, KEY_GID) + 1 : 0;
	return policy_grant_mounts(plan, false);
}
