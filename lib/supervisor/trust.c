#include "supervisor/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "access/decide.h"
#include "protocol/secrets.h"
#include "protocol/wire.h"
#include "util/env.h"
#include "util/fd.h"
#include "util/path.h"
#include "util/resolve.h"

#define SUFFIX ".pem"

int trust_receive(struct run *run, sbx_error **err)
{
	int fds[WIRE_MOST_FDS];
	struct frame frame;

	if (!run->plan.has_credentials)
		return 0;
	if (run->command.control < 0)
		return error_set(err, SBX_EUNSUPPORTED,
				 "credentials: an exported ExecEnv does not hold their values");
	if (!wire_receive_fds(run->command.control, &frame, fds, NULL) ||
	    frame.type != FRAME_SECRETS || (run->trust.secrets = fd_lift(fds[0])) < 0)
		return error_set(err, SBX_EHELPER, "credentials: sbx-helper did not get them");
	return 0;
}

static bool add_rule(struct run *run, enum rule_kind kind)
{
	return rule_add(&run->plan.access, &(struct rule){kind, FROM_SELF, 0, -1, run->trust.path});
}

int trust_begin(struct run *run, sbx_error **err)
{
	char folder[PATH_MAX] = "/tmp", path[PATH_MAX];
	struct resolved real;

	if (!run->plan.has_credentials)
		return 0;
	if (run->plan.tmpdir)
		path_parent(run->plan.tmpdir, folder);
	if ((errno = resolve("/", folder, NULL, &real)) ||
	    !path_join_into(path, real.path, "sbx-trust-XXXXXX" SUFFIX) ||
	    (run->trust.file = mkostemps(path, strlen(SUFFIX), O_CLOEXEC)) < 0)
		return error_errno(err, SBX_ESETUP, "credentials: cannot make a file in %s",
				   folder);
	memcpy(run->trust.path, path, sizeof(path));
	if (fchmod(run->trust.file, S_IRUSR | S_IRGRP | S_IROTH) < 0)
		return error_errno(err, SBX_ESETUP, "credentials: cannot make %s", path);
	if (!add_rule(run, RULE_READ) || !add_rule(run, RULE_PROTECT))
		return error_nomem(err);
	return trust_set_variables(run, &run->command.plan, err);
}

static int require_readable(const struct run *run, sbx_error **err)
{
	const struct verdict verdict = access_decide(&run->tree, ACT_READ, run->trust.path);
	AUTO_BUF rule = {0};

	if (verdict.allowed)
		return 0;
	access_describe(&run->plan.access, ACT_READ, &verdict, &rule);
	return error_set(err, SBX_EPOLICY,
			 "credentials: clients have to read the certificates in %s, which this "
			 "forbids: %s",
			 run->trust.path, buf_text(&rule));
}

int trust_fill(struct run *run, sbx_error **err)
{
	struct message message = {.type = MESSAGE_SECRETS};

	if (!run->plan.has_credentials)
		return 0;
	AUTO_FD secrets = fd_take(&run->trust.secrets), file = fd_take(&run->trust.file);

	TRY(require_readable(run, err));
	bool is_heard = channel_send_fd(run->proxy.socket, &message, secrets);

	while (is_heard && (is_heard = channel_await(run->proxy.socket, &message)) &&
	       message.type == MESSAGE_CERTIFICATES)
		if (dprintf(file, "%s", message.text) < 0)
			return error_errno(err, SBX_ESETUP, "credentials: cannot write %s",
					   run->trust.path);
	if (is_heard && message.type == MESSAGE_READY)
		return 0;
	return error_set(err, SBX_ESETUP, "credentials: %s",
			 is_heard ? message.text : "sbx-proxy died");
}

int trust_set_variables(const struct run *run, struct command_plan *command, sbx_error **err)
{
	for (const char *const *name = trust_variables; run->trust.path[0] && *name; name++)
		if (!env_set(&command->env, *name, run->trust.path))
			return error_nomem(err);
	return 0;
}

void trust_end(struct run *run)
{
	if (run->trust.path[0])
		unlink(run->trust.path);
	run->trust.path[0] = '\0';
}
