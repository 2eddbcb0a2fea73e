/* Following the escape sequences in a stream, as a terminal does. */
#include <string.h>

#include "cli/run/terminal.h"

enum {
	CANCEL = 0x18,
	ESCAPE = 0x1b,
	EIGHT_BIT_OSC = 0x9d
};

bool sequences_feed(struct sequences *s, unsigned char byte)
{
	const bool was_inside = s->state != SEQUENCE_NONE;
	const bool is_final = byte >= (s->state == SEQUENCE_ESCAPE ? '0' : '@') && byte <= '~';

	if (byte == ESCAPE)
		s->state = SEQUENCE_ESCAPE;
	else if (s->state == SEQUENCE_ESCAPE && is_final && strchr("]PX^_", byte))
		s->state = SEQUENCE_STRING;
	else if (s->state == SEQUENCE_ESCAPE && (byte == '[' || byte == 'O'))
		s->state = SEQUENCE_CONTROL;
	else if (byte == CANCEL || (s->state == SEQUENCE_STRING ? byte == '\a' : is_final))
		s->state = SEQUENCE_NONE;
	s->has_had_string |= s->state == SEQUENCE_STRING || byte == EIGHT_BIT_OSC;
	return was_inside || byte == ESCAPE;
}
