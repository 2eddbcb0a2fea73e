/* The Linux back end's table on macOS, which is empty so that the helper refuses it. */
#include "supervisor/backend_ops.h"

const struct backend_ops backend_ops_seccomp = {0};
