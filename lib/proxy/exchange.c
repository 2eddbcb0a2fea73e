/* Passing on the bodies of an exchange. */
#include "proxy/exchange.h"

#include <inttypes.h>
#include <string.h>

#define UNCLEAR_ANSWER "the server's answer is not HTTP/1, or its length is unclear"

void exchange_init(struct exchange *exchange)
{
	*exchange = (struct exchange){0};
	parser_init(&exchange->request.parser, HTTP_REQUEST);
	parser_init(&exchange->answer.parser, HTTP_RESPONSE);
}

void exchange_clear(struct exchange *exchange)
{
	parser_clear(&exchange->request.parser);
	parser_clear(&exchange->answer.parser);
	buf_clear(&exchange->request.out);
	buf_clear(&exchange->answer.out);
	echoes_clear(&exchange->echoes);
}

int exchange_refuse(struct exchange *exchange, int status, const char *why)
{
	if (!exchange->refusal) {
		exchange->refusal = status;
		exchange->why = why;
	}
	return exchange->refusal;
}

static void add_data(struct transfer *transfer, size_t length)
{
	struct buf *body = &transfer->parser.body, *out = &transfer->out;

	if (!length)
		return;
	if (transfer->sends_chunks)
		buf_addf(out, "%zx\r\n", length);
	buf_add(out, body->data, length);
	if (transfer->sends_chunks)
		buf_add(out, "\r\n", 2);
	body->length -= length;
	memmove(body->data, body->data + length, body->length + 1);
}

static void add_last_chunk(struct transfer *transfer, const struct echoes *echoes)
{
	struct buf *out = &transfer->out;
	const size_t start = out->length;

	buf_addf(out, "0\r\n");
	for (struct header header = {0}; header_next(&transfer->parser.trailers, &header);)
		/* Some servers merge trailers into the head. */
		if (!header_is_hop_by_hop(&header) && !header_is(&header, "Host") &&
		    !header_is(&header, "Content-Length"))
			header_spell(&header, out);
	buf_addf(out, "\r\n");
	if (echoes && !out->failed)
		echoes_replace(echoes, out->data + start, out->length - start);
}

static void pass_body(struct exchange *exchange, struct transfer *transfer)
{
	const struct echoes *echoes =
		transfer == &exchange->answer && exchange->echoes.count ? &exchange->echoes : NULL;
	struct parser *parser = &transfer->parser;
	struct buf *body = &parser->body;
	size_t waiting = 0;

	if (transfer->is_in_raw_chunk)
		buf_add(&transfer->out, "\r\n", 2);
	if (echoes)
		echoes_replace(echoes, body->data, body->length);
	if (echoes && !parser->is_complete)
		waiting = echoes_undecided(echoes, body->data, body->length);
	add_data(transfer, body->length - waiting);
	if (parser->is_complete && transfer->sends_chunks)
		add_last_chunk(transfer, echoes);
	transfer->raw = echoes ? 0 : parser_skip(parser);
	transfer->is_in_raw_chunk = transfer->raw && transfer->sends_chunks;
	if (transfer->is_in_raw_chunk)
		buf_addf(&transfer->out, "%" PRIx64 "\r\n", transfer->raw);
}

static size_t feed_answer(struct exchange *exchange, const char *bytes, size_t length)
{
	struct transfer *answer = &exchange->answer;
	struct parser *parser = &answer->parser;

	for (size_t taken = 0;;) {
		parser->expects_no_body = exchange->request.parser.llhttp.method == HTTP_HEAD;
		taken += parser_feed(parser, bytes + taken, length - taken);
		if (parser->refusal)
			exchange_refuse(exchange, 502, UNCLEAR_ANSWER);
		if (exchange->refusal || !parser->has_head || answer->has_begun ||
		    answer_begin(exchange) || answer->has_begun)
			return taken;
		/* That was an interim answer. */
		parser_clear(parser);
		parser_init(parser, HTTP_RESPONSE);
	}
}

size_t exchange_feed(struct exchange *exchange, struct transfer *transfer, const char *bytes,
		     size_t length)
{
	const size_t taken = transfer == &exchange->answer
				     ? feed_answer(exchange, bytes, length)
				     : parser_feed(&transfer->parser, bytes, length);

	if (transfer->parser.refusal)
		exchange_refuse(exchange, transfer->parser.refusal, NULL);
	if (!exchange->refusal && transfer->has_begun)
		pass_body(exchange, transfer);
	if (transfer->out.failed)
		exchange_refuse(exchange, 503, NULL);
	return taken;
}

void exchange_end_answer(struct exchange *exchange)
{
	struct parser *parser = &exchange->answer.parser;

	exchange->keeps_alive = false;
	if (!parser->ends_with_connection) {
		exchange_refuse(exchange, 502, "the server ended the connection before its answer");
		return;
	}
	parser->is_complete = true;
	exchange_feed(exchange, &exchange->answer, "", 0);
}
