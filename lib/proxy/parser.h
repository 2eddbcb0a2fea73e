/* One HTTP/1 message, read by llhttp. Whatever two programs could frame differently is refused. */
#pragma once

#include <llhttp.h>

#include "util/buf.h"

enum {
	MOST_HEAD = 32 * 1024 /* and as much for the trailers */
};

/* It must stay where it is once it has been fed. */
struct parser {
	llhttp_t llhttp;
	bool expects_no_body; /* set by the caller, for the answer to HEAD or CONNECT */
	int refusal;	      /* 0, or the status with which a request would be refused */
	size_t head_length;   /* so far */
	bool has_target, has_head, is_complete;
	bool is_in_data;	      /* of the body or a chunk */
	struct buf first;	      /* a request's target, or an answer's reason */
	struct buf headers, trailers; /* names and values in turn, each with a NUL */
	struct buf body;	      /* without its chunks' framing; the caller takes from it */
	/* Known with the head. */
	bool is_chunked, has_body, ends_with_connection, keeps_alive, upgrades;
};

void parser_init(struct parser *parser, llhttp_type_t type);
void parser_clear(struct parser *parser);
/* Gives how many bytes it took: all, unless the message is complete or refused. */
size_t parser_feed(struct parser *parser, const char *bytes, size_t length);
/* Gives how many of the next bytes are body that it need not see, if many, and passes over them. */
uint64_t parser_skip(struct parser *parser);

struct header {
	const char *name, *value;
};

/* Steps through headers or trailers, from a header of zeroes. */
bool header_next(const struct buf *headers, struct header *header);
bool header_is(const struct header *header, const char *name);
/* Gives how many have that name, and the value of the last or else "". */
int headers_find(const struct buf *headers, const char *name, const char **value);
/* Whether it concerns only the connection on which it came. */
bool header_is_hop_by_hop(const struct header *header);
void header_spell(const struct header *header, struct buf *text);
