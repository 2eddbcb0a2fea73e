#include "proxy/confine.h"

#include <sys/resource.h>

/* Here it is given no credentials. */
bool proxy_confine(void)
{
	return setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0;
}
