/* SPDX-License-Identifier: MIT */
/* What the tests of mounts and of the hermetic view share. */
#ifndef TESTS_MOUNTS_H
#define TESTS_MOUNTS_H

#include "denials.h"
#include "effects.h"

/* Lines of policy that change which layers enforce it. All but the first bring in the broker. */
static const char *const layerings[] = {
	"",
	"linux.landlock_abi: 0\n",
	"linux.landlock_abi: 1\n",
	"linux.landlock_abi: 4\n",
	"protect: [never-made]\n",
};

/* A test that is listed by this starts its policy with LAYERED(), and uses ROUTE. */
#define EACH_LAYERING(body) EACH_CASE(body, layerings)
#define LAYERED(policy) format("%s%s", CASE(layerings), (policy))

/* A spec with one read-only mount. It lasts until the test ends. */
static inline sbx_spec *spec_with_input(const char *const *argv, const char *source,
					const char *target)
{
	sbx_spec *spec = owned_spec(argv);

	OK(sbx_spec_add_mount(spec, source, target, false, &err));
	return spec;
}

/* The standard output of a script that must succeed. */
static inline const char *output_of(enum route route, const char *policy, const char *script)
{
	struct ran ran = run_command(route, policy, SHELL(script));

	ck_assert_msg(ran.status == 0, "{%s} %s: status %d: %s%s", policy, script, ran.status,
		      ran.out, ran.err);
	return ran.out;
}

/* Every path in the workspace, one a line. */
static inline const char *workspace_listing(void)
{
	return output_of(UNCONFINED, "", "find . -mindepth 1 | cut -c3- | LC_ALL=C sort");
}

#endif
