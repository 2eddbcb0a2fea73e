/* The programs that shell text names. It gives an early refusal, and is no boundary. */
#pragma once

#include "util/strv.h"

/* Adds each word that stands where a command does, unless it is computed. False without memory. */
bool script_list_programs(const char *script, struct strv *programs);
