/* Spelling the head of an answer, and refusing one in which a credential could pass unseen. */
#include <strings.h>

#include "proxy/exchange.h"

static bool is_encoded(const struct parser *parser)
{
	for (struct header header = {0}; header_next(&parser->headers, &header);)
		if (header_is(&header, "Content-Encoding") && *header.value &&
		    strcasecmp(header.value, "identity") != 0)
			return true;
	return false;
}

static const char *find_fault(const struct exchange *exchange)
{
	const struct parser *parser = &exchange->answer.parser;

	if (parser->llhttp.status_code == 101 && !exchange->may_upgrade)
		return "the server switched protocols unasked";
	if (!exchange->echoes.count || !parser->has_body)
		return NULL;
	if (parser->llhttp.status_code == 206)
		return "a host of `credentials` sent a part of an answer, which cannot be searched "
		       "for their values";
	if (is_encoded(parser))
		return "a host of `credentials` compressed its answer, which cannot be searched "
		       "for "
		       "their values";
	return NULL;
}

int answer_begin(struct exchange *exchange)
{
	struct transfer *answer = &exchange->answer;
	const struct parser *parser = &answer->parser, *request = &exchange->request.parser;
	const int status = parser->llhttp.status_code;
	const bool is_old_client = !request->llhttp.http_minor;
	const char *fault = find_fault(exchange);
	struct buf *out = &answer->out;
	const size_t start = out->length;

	if (fault)
		return exchange_refuse(exchange, 502, fault);
	exchange->has_upgraded = status == 101;
	answer->has_begun = status >= 200 || exchange->has_upgraded;
	if (!answer->has_begun && is_old_client)
		return 0;
	buf_addf(out, "HTTP/1.%d %d %s\r\n", parser->llhttp.http_minor, status,
		 buf_text(&parser->first));
	for (struct header header = {0}; header_next(&parser->headers, &header);)
		if (exchange->has_upgraded || !header_is_hop_by_hop(&header))
			header_spell(&header, out);
	if (status >= 200) {
		answer->sends_chunks = parser->is_chunked && parser->has_body && !is_old_client;
		/* After an early answer, the client may or may not send the rest of its body. */
		exchange->keeps_alive = parser->keeps_alive && request->keeps_alive &&
					request->is_complete &&
					!(parser->is_chunked && is_old_client);
		if (parser->is_chunked && !is_old_client)
			buf_addf(out, "Transfer-Encoding: chunked\r\n");
		if (!exchange->keeps_alive || is_old_client || !parser->llhttp.http_minor)
			buf_addf(out, "Connection: %s\r\n",
				 exchange->keeps_alive ? "keep-alive" : "close");
	}
	buf_addf(out, "\r\n");
	if (out->failed)
		return exchange_refuse(exchange, 503, NULL);
	echoes_replace(&exchange->echoes, out->data + start, out->length - start);
	return 0;
}
