/*
 * The back ends, in the order of sbx_backend. Each NAME has a `const struct backend backend_NAME`
 * for the library, and a `const struct backend_ops backend_ops_NAME` for the supervisor. Define
 * BACKEND before including this.
 */
BACKEND(none)
BACKEND(ulimit)
BACKEND(seccomp)
BACKEND(seatbelt)
BACKEND(docker)
