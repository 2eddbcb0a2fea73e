/* A container is Linux, and cannot run this program. */
#include "backend/docker/container_init.h"

#include <unistd.h>

const char *container_init_program(void)
{
	return NULL;
}

void container_init_main(const char *const *args)
{
	(void)args;
	_exit(1);
}
