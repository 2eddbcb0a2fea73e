/*
 * The helper as a container's first process. An engine's own init exits with the command, and the
 * kernel then kills every other process. This one lets them linger.
 */
#ifndef BACKEND_DOCKER_CONTAINER_INIT_H
#define BACKEND_DOCKER_CONTAINER_INIT_H

#define CONTAINER_INIT_NAME "sbx-init"
/* Where a container has the helper, which knows its part there by this argv[0]. */
#define CONTAINER_INIT_PATH "/dev/sbx-init"

/* A link to our own file, or NULL unless that runs in any Linux image. */
const char *container_init_program(void);
/* The arguments are the words of a plan, "--" and the command. */
_Noreturn void container_init_main(const char *const *args);

#endif
