/* Compiling the keys that change which files the sandbox has: mounts, tmpfs and devices. */
#include "access/rule.h"
#include "policy/compile.h"

/* What :gpu stands for, as patterns for /dev. */
static const char *const gpu_devices[] = {"dri", "nvidia*", "kfd", "dxg", "accel*", NULL};

int policy_compile_mounts(const sbx_policy *policy, const struct host *host,
			  struct sandbox_plan *plan, sbx_error **err)
{
	const struct setting *mounts = &policy->settings[KEY_MOUNTS];
	const struct setting *folders = &policy->settings[KEY_TMPFS];
	const struct setting *devices = &policy->settings[KEY_DEVICES];
	char *path;

	for (size_t i = 0; i < mounts->count; i++) {
		struct mount_value mount;
		const struct value source = {.text = mount.source, .line = mounts->values[i].line};

		key_split_mount(mounts->values[i].text, &mount);
		TRY(host_expand(host, policy, KEY_MOUNTS, &source, NULL, &path, err));
		if (!strv_take(&plan->access.mount, path) ||
		    !strv_add_all(&plan->access.mount,
				  WORDS(mount.target, mount.writable ? "rw" : "ro")))
			return error_nomem(err);
	}
	for (size_t i = 0; i < folders->count; i++) {
		TRY(host_expand(host, policy, KEY_TMPFS, &folders->values[i], NULL, &path, err));
		if (!strv_take(&plan->access.tmpfs, path))
			return error_nomem(err);
	}
	if (policy_number(policy, KEY_TMP) == TMP_PRIVATE &&
	    !strv_merge(&plan->access.tmpfs, WORDS("/tmp")))
		return error_nomem(err);
	for (size_t i = 0; i < devices->count; i++)
		if (devices->values[i].text[0] == ':'
			    ? !strv_add_all(&plan->access.device, gpu_devices)
			    : !strv_add(&plan->access.device, devices->values[i].text))
			return error_nomem(err);
	return 0;
}

bool policy_grant_mounts(struct sandbox_plan *plan, bool for_reading_too)
{
	for (size_t i = 0; i < plan->access.mount.count; i += MOUNT_WORDS) {
		char *const *words = plan->access.mount.items + i;
		const bool writes = MOUNT_IS_WRITABLE(words) && !MOUNT_IS_SPECS(words);
		const enum rule_kind kind = writes ? RULE_WRITE : RULE_READ;

		if ((writes || for_reading_too) &&
		    !policy_add_rule(plan, kind, FROM_MOUNT, words[MOUNT_SOURCE]))
			return false;
	}
	return true;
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
