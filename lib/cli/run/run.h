/* Passing on the descriptors that sbx was started with. Each of these exits on failure. */
#ifndef CLI_INHERITED_H
#define CLI_INHERITED_H

#include "cli/cli.h"

/* The one that --keep-fd names. */
void inherited_keep(const struct cli *cli, sbx_spec *spec, const char *number);
/* Those that the command's arguments name, as /dev/fd/63 does. */
void inherited_pass_named(const struct cli *cli, sbx_spec *spec);
/* make's, if the ExecEnv lets MAKEFLAGS through. Says whether the spec has changed. */
bool inherited_pass_jobserver(const struct cli *cli, sbx_spec *spec, const sbx_exec_env *env);

#endif
