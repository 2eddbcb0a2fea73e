/* The proxy holds secrets and parses what a command sends, so it gives up what it does not need. */
#pragma once

#include <stdbool.h>

/* Call this before the first thread starts. */
bool proxy_confine(void);
