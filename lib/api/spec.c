#include "api/spec.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "api/export.h"
#include "policy/policy.h"
#include "protocol/fields.h"
#include "util/env.h"
#include "util/fd.h"

static const struct field spec_fields[] = {
	FIELD(sbx_spec, argv, LIST),	     FIELD(sbx_spec, env, LIST),
	FIELD(sbx_spec, grants, LIST),	     FIELD(sbx_spec, arg0, TEXT),
	FIELD(sbx_spec, cwd, TEXT),	     FIELD(sbx_spec, justification, TEXT),
	FIELD(sbx_spec, timeout_ms, NUMBER), FIELD(sbx_spec, preference, NUMBER),
	FIELD(sbx_spec, risk, NUMBER),	     FIELD(sbx_spec, clears_env, NUMBER),
	FIELD(sbx_spec, rows, NUMBER),	     FIELD(sbx_spec, columns, NUMBER),
	FIELD(sbx_spec, mounts, LIST),	     {0},
};

static const sbx_spec empty = {.streams = {{.fd = -1}, {.fd = -1}, {.fd = -1}}};

static int copy_members(const sbx_spec *from, sbx_spec *to, sbx_error **err)
{
	if (!fields_copy(spec_fields, from, to))
		return error_nomem(err);
	if (from->input.length)
		TRY(sbx_spec_set_input(to, from->input.data, from->input.length, err));
	for (int i = 0; i < 3; i++) {
		to->streams[i].mode = from->streams[i].mode;
		if (from->streams[i].fd >= 0)
			TRY(sbx_spec_set_stream_fd(to, (sbx_stream)i, from->streams[i].fd, err));
	}
	for (int i = 0; i < from->passed_count; i++)
		TRY(sbx_spec_add_fd(to, from->passed[i].fd, from->passed[i].number, err));
	return 0;
}

int spec_copy(const sbx_spec *spec, sbx_spec **copy, sbx_error **err)
{
	sbx_spec *made = malloc(sizeof(*made));

	if (!made)
		return error_nomem(err);
	*made = empty;
	const int rc = copy_members(spec, made, err);
	if (rc < 0)
		sbx_spec_free(made);
	else
		*copy = made;
	return rc;
}

SBX_EXPORT int sbx_spec_new(const char *const *argv, sbx_spec **spec, sbx_error **err)
{
	sbx_spec borrowed = empty;

	REQUIRE(argv, spec);
	if (!argv[0] || !*argv[0])
		return error_set(err, SBX_EINVAL, "argv names no program");
	borrowed.argv.items = (char **)argv;
	while (argv[borrowed.argv.count])
		borrowed.argv.count++;
	return spec_copy(&borrowed, spec, err);
}

SBX_EXPORT void sbx_spec_free(sbx_spec *spec)
{
	if (!spec)
		return;
	for (int i = 0; i < 3; i++)
		fd_close(&spec->streams[i].fd);
	for (int i = 0; i < spec->passed_count; i++)
		fd_close(&spec->passed[i].fd);
	buf_clear(&spec->input);
	fields_clear(spec_fields, spec);
	free(spec);
}

static int replace(char **text, const char *value, sbx_error **err)
{
	char *copy = strdup(value);

	if (!copy)
		return error_nomem(err);
	free(*text);
	*text = copy;
	return 0;
}

SBX_EXPORT int sbx_spec_set_arg0(sbx_spec *spec, const char *arg0, sbx_error **err)
{
	REQUIRE(spec, arg0);
	return replace(&spec->arg0, arg0, err);
}

SBX_EXPORT int sbx_spec_set_cwd(sbx_spec *spec, const char *cwd, sbx_error **err)
{
	REQUIRE(spec, cwd);
	return *cwd ? replace(&spec->cwd, cwd, err) : error_set(err, SBX_EINVAL, "cwd is empty");
}

SBX_EXPORT int sbx_spec_set_justification(sbx_spec *spec, const char *justification,
					  sbx_error **err)
{
	REQUIRE(spec, justification);
	return replace(&spec->justification, justification, err);
}

SBX_EXPORT int sbx_spec_set_env(sbx_spec *spec, const char *name, const char *value,
				sbx_error **err)
{
	REQUIRE(spec, name);
	if (!*name || strchr(name, '='))
		return error_set(err, SBX_EINVAL, "\"%s\" cannot be a variable's name", name);
	if (value ? !strv_addf(&spec->env, "%s=%s", name, value) : !strv_add(&spec->env, name))
		return error_nomem(err);
	return 0;
}

SBX_EXPORT int sbx_spec_clear_env(sbx_spec *spec, sbx_error **err)
{
	REQUIRE(spec);
	spec->clears_env = true;
	return 0;
}

bool spec_remove_inherited(sbx_spec *spec, const struct strv *host_env)
{
	for (size_t i = 0; spec->clears_env && i < host_env->count; i++) {
		AUTO_FREE char *name = env_name(host_env->items[i]);

		if (!name || (*name && !env_names(&spec->env, name) && !strv_add(&spec->env, name)))
			return false;
	}
	return true;
}

SBX_EXPORT int sbx_spec_add_mount(sbx_spec *spec, const char *source, const char *target,
				  bool writable, sbx_error **err)
{
	char tidy[PATH_MAX];

	REQUIRE(spec, source, target);
	if (!*source || !*target || strlen(source) >= PATH_MAX || strlen(target) >= PATH_MAX)
		return error_set(err, SBX_EINVAL, "mounts: a path is empty, or too long");
	memcpy(tidy, target, strlen(target) + 1);
	const size_t count = spec->mounts.count;
	/* A target that is no plain path is left for sbx_transform(), which knows the workspace. */
	target = key_tidy_target(tidy) ? tidy : target;
	if (strv_add_all(&spec->mounts, WORDS(source, target, writable ? "rw-spec" : "ro-spec")))
		return 0;
	while (spec->mounts.count > count)
		strv_remove(&spec->mounts, spec->mounts.count - 1);
	return error_nomem(err);
}

SBX_EXPORT int sbx_spec_set_timeout(sbx_spec *spec, int64_t milliseconds, sbx_error **err)
{
	REQUIRE(spec);
	if (milliseconds < 0)
		return error_set(err, SBX_EINVAL, "the timeout is negative");
	spec->timeout_ms = milliseconds;
	return 0;
}

static void put_stream(sbx_spec *spec, sbx_stream stream, sbx_stream_mode mode, int fd)
{
	fd_close(&spec->streams[stream].fd);
	spec->streams[stream] = (struct stream){mode, fd};
	if (stream == SBX_STDIN)
		buf_clear(&spec->input);
}

SBX_EXPORT int sbx_spec_set_input(sbx_spec *spec, const void *bytes, size_t length, sbx_error **err)
{
	struct buf copy = {0};

	REQUIRE(spec);
	if (length)
		REQUIRE(bytes);
	buf_add(&copy, bytes, length);
	if (copy.failed)
		return error_nomem(err);
	put_stream(spec, SBX_STDIN, SBX_STREAM_DEFAULT, -1);
	spec->input = copy;
	return 0;
}

SBX_EXPORT int sbx_spec_set_stream(sbx_spec *spec, sbx_stream stream, sbx_stream_mode mode,
				   sbx_error **err)
{
	REQUIRE(spec);
	if ((unsigned int)stream > SBX_STDERR || (unsigned int)mode > SBX_STREAM_MERGE ||
	    (mode == SBX_STREAM_CAPTURE && stream == SBX_STDIN) ||
	    (mode == SBX_STREAM_MERGE && stream != SBX_STDERR))
		return error_set(err, SBX_EINVAL, "stream %d cannot have mode %d", (int)stream,
				 (int)mode);
	put_stream(spec, stream, mode, -1);
	return 0;
}

/* Gives the copy, or an error's code. */
static int duplicate(int fd, sbx_error **err)
{
	const int copy = fd_dup(fd);
	const int code = errno == EBADF ? SBX_EINVAL : SBX_ESYSTEM;

	return copy < 0 ? error_errno(err, code, "cannot duplicate descriptor %d", fd) : copy;
}

SBX_EXPORT int sbx_spec_set_stream_fd(sbx_spec *spec, sbx_stream stream, int fd, sbx_error **err)
{
	int copy;

	REQUIRE(spec);
	if ((unsigned int)stream > SBX_STDERR)
		return error_set(err, SBX_EINVAL, "there is no stream %d", (int)stream);
	TRY(copy = duplicate(fd, err));
	put_stream(spec, stream, SBX_STREAM_DEFAULT, copy);
	return 0;
}

SBX_EXPORT int sbx_spec_add_fd(sbx_spec *spec, int host_fd, int child_fd, sbx_error **err)
{
	int at = 0, copy;

	REQUIRE(spec);
	if (child_fd <= SBX_STDERR)
		return error_set(
			err, SBX_EINVAL,
			"cannot add descriptor %d; for 0 to 2 see sbx_spec_set_stream_fd()",
			child_fd);
	while (at < spec->passed_count && spec->passed[at].number != child_fd)
		at++;
	if (at == MOST_PASSED)
		return error_set(err, SBX_EINVAL, "a command can be passed at most %d descriptors",
				 MOST_PASSED);
	TRY(copy = duplicate(host_fd, err));
	if (at < spec->passed_count)
		fd_close(&spec->passed[at].fd);
	else
		spec->passed_count++;
	spec->passed[at] = (struct passed){child_fd, copy};
	return 0;
}

SBX_EXPORT int sbx_spec_set_pty(sbx_spec *spec, unsigned int rows, unsigned int columns,
				sbx_error **err)
{
	REQUIRE(spec);
	TRY(spec_check_size(rows, columns, err));
	spec->rows = rows;
	spec->columns = columns;
	return 0;
}

int spec_check_size(unsigned int rows, unsigned int columns, sbx_error **err)
{
	if (!rows || !columns || rows > USHRT_MAX || columns > USHRT_MAX)
		return error_set(err, SBX_EINVAL, "a terminal cannot have %u rows and %u columns",
				 rows, columns);
	return 0;
}

SBX_EXPORT int sbx_spec_set_preference(sbx_spec *spec, sbx_preference preference, sbx_error **err)
{
	REQUIRE(spec);
	if ((unsigned int)preference > SBX_PREFERENCE_FORBID)
		return error_set(err, SBX_EINVAL, "there is no preference %d", (int)preference);
	spec->preference = preference;
	return 0;
}

SBX_EXPORT int sbx_spec_set_risk(sbx_spec *spec, sbx_risk risk, sbx_error **err)
{
	REQUIRE(spec);
	if ((unsigned int)risk > SBX_RISK_CRITICAL)
		return error_set(err, SBX_EINVAL, "there is no risk %d", (int)risk);
	spec->risk = risk;
	return 0;
}

SBX_EXPORT int sbx_spec_request_grant(sbx_spec *spec, const char *grant, sbx_error **err)
{
	REQUIRE(spec, grant);
	TRY(policy_check_grant(grant, err));
	return strv_merge(&spec->grants, WORDS(grant)) ? 0 : error_nomem(err);
}

bool spec_list_requests(const sbx_spec *spec, struct strv *grants)
{
	return strv_add_all(grants, strv_items(&spec->grants)) &&
	       (spec->preference != SBX_PREFERENCE_FORBID || strv_add(grants, "backend=none"));
}

#define SPEC_GETTER(type, name, value) GETTER(type, name, const sbx_spec *spec, value)

SPEC_GETTER(const char *const *, sbx_spec_argv, strv_items(&spec->argv))
SPEC_GETTER(const char *, sbx_spec_cwd, spec->cwd)
SPEC_GETTER(const char *, sbx_spec_justification, spec->justification)
SPEC_GETTER(sbx_risk, sbx_spec_risk, (sbx_risk)spec->risk)

SBX_EXPORT const char *sbx_risk_name(sbx_risk risk)
{
	return risk >= SBX_RISK_LOW && risk <= SBX_RISK_CRITICAL ? risk_choices[risk - SBX_RISK_LOW]
								 : NULL;
}

SBX_EXPORT int sbx_risk_parse(const char *name, sbx_risk *risk, sbx_error **err)
{
	REQUIRE(name, risk);
	const int at = strings_find_any_case(risk_choices, name);
	if (at < 0)
		return error_set(err, SBX_EINVAL,
				 "\"%s\" is no risk: expected low, medium, high or critical", name);
	*risk = (sbx_risk)(SBX_RISK_LOW + at);
	return 0;
}

SBX_EXPORT int sbx_duration_parse(const char *text, int64_t *milliseconds, sbx_error **err)
{
	AUTO_BUF why = {0};

	REQUIRE(text, milliseconds);
	if (!key_parse(KEY_TIMEOUT, text, milliseconds, &why))
		return why.failed ? error_nomem(err)
				  : error_set(err, SBX_EINVAL, "%s", buf_text(&why));
	return 0;
}
