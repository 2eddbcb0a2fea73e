/* sbx_spec: a command, as the host asks for it. */
#pragma once

#include "protocol/passed.h"
#include "util/buf.h"

struct stream {
	sbx_stream_mode mode;
	int fd; /* our own duplicate, which takes the place of mode; or -1 */
};

struct sbx_spec {
	struct strv argv;
	struct strv env; /* NAME=VALUE sets, and NAME alone removes */
	struct strv grants;
	struct strv mounts; /* as in a plan */
	char *arg0;
	char *cwd;
	char *justification;
	int64_t timeout_ms;
	int64_t preference;
	int64_t risk;
	int64_t clears_env;
	int64_t rows; /* 0 without a terminal */
	int64_t columns;
	struct buf input;
	struct stream streams[3];
	struct passed passed[MOST_PASSED]; /* with our own duplicates */
	int passed_count;
};

int spec_copy(const sbx_spec *spec, sbx_spec **copy, sbx_error **err);
/* Turns sbx_spec_clear_env() into removals of that host's variables. False without memory. */
bool spec_remove_inherited(sbx_spec *spec, const struct strv *host_env);
/* Adds the grants that a spec asks for, with "backend=none" if it forbids a sandbox. */
bool spec_list_requests(const sbx_spec *spec, struct strv *grants);
int spec_check_size(unsigned int rows, unsigned int columns, sbx_error **err);
