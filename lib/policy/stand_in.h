/* Random text that a client takes for the credential that it replaces. */
#pragma once

#include <stdbool.h>

/* Overwrites a copy of the value, and keeps its length, prefix and alphabet. Sets errno. */
bool stand_in_make(char *text);
