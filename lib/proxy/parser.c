#include "proxy/parser.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

#include "util/strv.h"

enum {
	WORTH_SKIPPING = 16 * 1024
};

bool header_next(const struct buf *headers, struct header *header)
{
	const char *text = buf_text(headers);

	header->name = header->value ? header->value + strlen(header->value) + 1 : text;
	if (header->name >= text + headers->length)
		return false;
	header->value = header->name + strlen(header->name) + 1;
	return true;
}

bool header_is(const struct header *header, const char *name)
{
	return strcasecmp(header->name, name) == 0;
}

int headers_find(const struct buf *headers, const char *name, const char **value)
{
	int count = 0;

	*value = "";
	for (struct header header = {0}; header_next(headers, &header);)
		if (header_is(&header, name)) {
			*value = header.value;
			count++;
		}
	return count;
}

bool header_is_hop_by_hop(const struct header *header)
{
	return strings_find_any_case(WORDS("Connection", "Keep-Alive", "Proxy-Connection", "TE",
					   "Transfer-Encoding", "Upgrade", "HTTP2-Settings"),
				     header->name) >= 0;
}

void header_spell(const struct header *header, struct buf *text)
{
	buf_addf(text, "%s: %s\r\n", header->name, header->value);
}

static int add_text(struct buf *text, const char *bytes, size_t length, const char *refused)
{
	for (size_t i = 0; i < length; i++)
		if (((unsigned char)bytes[i] < ' ' && bytes[i] != '\t') || bytes[i] == '\177' ||
		    strchr(refused, bytes[i]))
			return -1;
	buf_add(text, bytes, length);
	return text->failed || text->length > MOST_HEAD ? -1 : 0;
}

static struct buf *open_headers(llhttp_t *llhttp)
{
	struct parser *parser = llhttp->data;

	return parser->has_head ? &parser->trailers : &parser->headers;
}

static int on_target(llhttp_t *llhttp, const char *bytes, size_t length)
{
	return add_text(&((struct parser *)llhttp->data)->first, bytes, length, " \t");
}

static int on_target_complete(llhttp_t *llhttp)
{
	((struct parser *)llhttp->data)->has_target = true;
	return 0;
}

static int on_reason(llhttp_t *llhttp, const char *bytes, size_t length)
{
	return add_text(&((struct parser *)llhttp->data)->first, bytes, length, "");
}

static int on_name(llhttp_t *llhttp, const char *bytes, size_t length)
{
	return add_text(open_headers(llhttp), bytes, length, " \t");
}

static int on_value(llhttp_t *llhttp, const char *bytes, size_t length)
{
	return add_text(open_headers(llhttp), bytes, length, "");
}

static int on_text_complete(llhttp_t *llhttp)
{
	struct buf *headers = open_headers(llhttp);

	while (headers->length && (headers->data[headers->length - 1] == ' ' ||
				   headers->data[headers->length - 1] == '\t'))
		headers->length--;
	buf_add(headers, "", 1);
	return headers->failed ? -1 : 0;
}

/* The headers are passed on, so they must say just what llhttp has understood. */
static bool is_framed_clearly(const struct parser *parser)
{
	const llhttp_t *llhttp = &parser->llhttp;
	const char *coding, *length;
	const int codings = headers_find(&parser->headers, "Transfer-Encoding", &coding),
		  lengths = headers_find(&parser->headers, "Content-Length", &length);

	if (codings + lengths > 1 || codings != parser->is_chunked ||
	    lengths != !!(llhttp->flags & F_CONTENT_LENGTH))
		return false;
	if (codings)
		return llhttp->http_minor == 1 && strcasecmp(coding, "chunked") == 0;
	return !lengths || (*length && !length[strspn(length, "0123456789")] &&
			    llhttp->content_length <= INT64_MAX &&
			    strtoull(length, NULL, 10) == llhttp->content_length);
}

static int on_head(llhttp_t *llhttp)
{
	struct parser *parser = llhttp->data;
	const int status = llhttp->status_code;
	const bool is_answer = llhttp->type == HTTP_RESPONSE;
	const bool skips = is_answer ? parser->expects_no_body || status < 200 || status == 204 ||
					       status == 304
				     : llhttp->method == HTTP_CONNECT;

	parser->is_chunked = llhttp->flags & F_CHUNKED;
	if (llhttp->http_major != 1 || llhttp->http_minor > 1 || (is_answer && status < 100) ||
	    !is_framed_clearly(parser))
		return -1;
	parser->has_head = true;
	parser->ends_with_connection = !skips && llhttp_message_needs_eof(llhttp);
	parser->is_in_data = !skips && (llhttp->content_length || parser->ends_with_connection);
	parser->has_body = parser->is_in_data || (!skips && parser->is_chunked);
	parser->keeps_alive = !parser->ends_with_connection &&
			      !(llhttp->flags & F_CONNECTION_CLOSE) &&
			      (llhttp->http_minor || llhttp->flags & F_CONNECTION_KEEP_ALIVE);
	parser->upgrades = llhttp->upgrade;
	return skips;
}

static int on_body(llhttp_t *llhttp, const char *bytes, size_t length)
{
	struct buf *body = &((struct parser *)llhttp->data)->body;

	buf_add(body, bytes, length);
	return body->failed ? -1 : 0;
}

static int on_chunk(llhttp_t *llhttp)
{
	((struct parser *)llhttp->data)->is_in_data = true;
	return 0;
}

static int on_chunk_complete(llhttp_t *llhttp)
{
	((struct parser *)llhttp->data)->is_in_data = false;
	return 0;
}

static int on_complete(llhttp_t *llhttp)
{
	((struct parser *)llhttp->data)->is_complete = true;
	return HPE_PAUSED;
}

void parser_init(struct parser *parser, llhttp_type_t type)
{
	static const llhttp_settings_t settings = {
		.on_url = on_target,
		.on_url_complete = on_target_complete,
		.on_status = on_reason,
		.on_header_field = on_name,
		.on_header_field_complete = on_text_complete,
		.on_header_value = on_value,
		.on_header_value_complete = on_text_complete,
		.on_headers_complete = on_head,
		.on_body = on_body,
		.on_chunk_header = on_chunk,
		.on_chunk_complete = on_chunk_complete,
		.on_message_complete = on_complete,
	};

	*parser = (struct parser){.has_target = type == HTTP_RESPONSE};
	llhttp_init(&parser->llhttp, type, &settings);
	parser->llhttp.data = parser;
}

void parser_clear(struct parser *parser)
{
	buf_clear(&parser->first);
	buf_clear(&parser->headers);
	buf_clear(&parser->trailers);
	buf_clear(&parser->body);
}

static size_t execute(struct parser *parser, const char *bytes, size_t length)
{
	size_t ascii = 0;

	/* curl sends a query in UTF-8 as it was typed, which llhttp would refuse. */
	if (!parser->has_target) {
		while (ascii < length && (unsigned char)bytes[ascii] < 0x80)
			ascii++;
		if (!ascii && parser->first.length) {
			buf_add(&parser->first, bytes, 1);
			return 1;
		}
	}
	length = ascii ? ascii : length;
	const llhttp_errno_t error = llhttp_execute(&parser->llhttp, bytes, length);

	if (error == HPE_PAUSED)
		return (size_t)(llhttp_get_error_pos(&parser->llhttp) - bytes);
	if (error != HPE_OK)
		parser->refusal = 400;
	return length;
}

size_t parser_feed(struct parser *parser, const char *bytes, size_t length)
{
	size_t taken = 0;

	while (taken < length && !parser->is_complete && !parser->refusal) {
		const size_t room = parser->has_head ? SIZE_MAX : MOST_HEAD - parser->head_length;
		const size_t step = execute(parser, bytes + taken, MIN(room, length - taken));

		taken += step;
		if (!parser->has_head && (parser->head_length += step) == MOST_HEAD &&
		    !parser->refusal)
			parser->refusal = 431;
	}
	if (parser->first.failed || parser->headers.failed || parser->body.failed)
		parser->refusal = 503;
	return taken;
}

uint64_t parser_skip(struct parser *parser)
{
	const uint64_t left = parser->llhttp.content_length;

	if (!parser->is_in_data || parser->is_complete)
		return 0;
	if (parser->ends_with_connection)
		return UINT64_MAX;
	if (left < WORTH_SKIPPING)
		return 0;
	/* llhttp counts this down, and goes on to what follows when it sees the last byte. */
	parser->llhttp.content_length = 1;
	return left - 1;
}
