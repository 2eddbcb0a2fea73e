/* What sbx-proxy reads. An input is tried as a request, as an answer, and as a setting. */
#include <sys/param.h>

#include "fuzz.h"
#include "proxy/exchange.h"
#include "util/base64.h"

#define STAND_IN "tok_Stand/In+00"
#define VALUE "tok_Real1/Va+12"

static void expect_same(const struct destination *a, const struct destination *b)
{
	EXPECT(strcmp(a->name, b->name) == 0 && a->port == b->port);
	EXPECT(a->is_literal == b->is_literal && a->is_wildcard == b->is_wildcard);
	EXPECT(IN6_ARE_ADDR_EQUAL(&a->address, &b->address));
}

/* A refusal suggests this spelling as an entry of `hosts`, so it must name the same place. */
static void check_destination(const struct destination *to)
{
	const struct destination_text spelled = destination_spell(to);
	struct destination again;

	EXPECT(destination_parse(spelled.text, &again));
	expect_same(to, &again);
	EXPECT(to->is_wildcard || hosts_find((const char *const[]){spelled.text, NULL}, to));
	if (destination_is_loopback(to) && to->is_literal)
		EXPECT(address_classify(&to->address) == ADDRESS_LOOPBACK);
}

/* In place of credentials.c, which would bring TLS with it. */
bool credential_is_for(const struct credential *credential, const struct destination *to)
{
	return strcmp(credential->host.name, to->name) == 0;
}

static const struct credentials credentials = {
	(struct credential[]){{.host.name = "localhost", .stand_in = STAND_IN, .value = VALUE}}, 1,
	NULL};

/* Does as the relay does, a step at a time. */
static void pass(struct exchange *exchange, struct transfer *transfer, const char *bytes,
		 size_t length, size_t step)
{
	for (size_t at = 0; at < length && !exchange->refusal && !transfer->parser.is_complete;) {
		const size_t size = MIN(step, length - at), raw = MIN(size, transfer->raw);

		buf_add(&transfer->out, bytes + at, raw);
		transfer->raw -= raw;
		at += raw ? raw : exchange_feed(exchange, transfer, bytes + at, size);
	}
}

static bool holds(const struct buf *text, const char *part)
{
	return memmem(buf_text(text), text->length, part, strlen(part));
}

/* Whoever gets what was spelled must find one message in it, which ends where ours did. */
static void read_again(const struct transfer *transfer, struct parser *again)
{
	const size_t taken = parser_feed(again, transfer->out.data, transfer->out.length);

	/* Spelling can make a head, or the trailers, a little longer. */
	if (transfer->out.length >= MOST_HEAD)
		return;
	EXPECT(!again->refusal && again->has_head && taken == transfer->out.length);
	EXPECT(again->ends_with_connection || again->is_complete == transfer->parser.is_complete);
}

/* Gives whether the request was passed on. */
static bool pass_request(struct exchange *exchange, struct path path, const char *bytes,
			 size_t length, size_t step)
{
	struct transfer *request = &exchange->request;
	const bool is_in_tunnel = path.to;
	size_t at = 0;

	while (at < length && !request->parser.has_head && !request->parser.refusal)
		at += parser_feed(&request->parser, bytes + at, MIN(step, length - at));
	if (request->parser.refusal || !request->parser.has_head ||
	    request_read_target(exchange, is_in_tunnel, is_in_tunnel))
		return false;
	if (!is_in_tunnel) {
		EXPECT(exchange->named.port && !exchange->named.is_wildcard);
		check_destination(&exchange->named);
		path.to = &exchange->named;
	}
	if (exchange->is_connect || request_begin(exchange, &path))
		return false;
	exchange_feed(exchange, request, "", 0);
	pass(exchange, request, bytes + at, length - at, step);
	EXPECT(!path.has_carried_value ||
	       (path.is_private && !path.upstream && !exchange->may_upgrade &&
		strcmp(path.to->name, "localhost") == 0));
	return !exchange->refusal;
}

static void try_request(struct path path, const char *bytes, size_t length, size_t step)
{
	CLEANUP(exchange_clear) struct exchange exchange;
	CLEANUP(exchange_clear) struct exchange again;
	const struct buf *headers = &again.request.parser.headers;
	const char *value;

	exchange_init(&exchange);
	exchange_init(&again);
	path.credentials = &credentials;
	if (!pass_request(&exchange, path, bytes, length, step))
		return;
	read_again(&exchange.request, &again.request.parser);
	EXPECT(headers_find(headers, "Host", &value) == 1);
	if (!memmem(bytes, length, "Real", strlen("Real"))) {
		EXPECT(!holds(&again.request.parser.body, VALUE));
		EXPECT(!holds(&again.request.parser.first, VALUE));
		EXPECT(!holds(headers, VALUE) || strcasestr(value, "localhost") ||
		       strstr(value, "127.0.0.1") || value[0] == '[');
	}
	EXPECT(headers_find(headers, "Proxy-Authorization", &value) == !!path.upstream);
	if (!path.upstream)
		return;
	/* The host's proxy must be asked for what was checked. */
	EXPECT(request_read_target(&again, false, false) == 0);
	expect_same(&exchange.named, &again.named);
}

static void pass_answer(struct exchange *exchange, const char *request, const char *bytes,
			size_t length, size_t step)
{
	exchange_init(exchange);
	EXPECT(pass_request(exchange, (struct path){.credentials = &credentials}, request,
			    strlen(request), SIZE_MAX));
	pass(exchange, &exchange->answer, bytes, length, step);
	if (!exchange->answer.parser.is_complete && !exchange->refusal &&
	    exchange->answer.parser.ends_with_connection)
		exchange_end_answer(exchange);
}

static void try_answer(const char *request, const char *bytes, size_t length, size_t step)
{
	CLEANUP(exchange_clear) struct exchange exchange;
	CLEANUP(parser_clear) struct parser again;
	struct buf *out = &exchange.answer.out;

	parser_init(&again, HTTP_RESPONSE);
	pass_answer(&exchange, request, bytes, length, step);
	if (exchange.refusal || !exchange.answer.has_begun)
		return;
	/* After any interim answers. */
	for (const char *end; out->data[strlen("HTTP/1.1 ")] == '1' && !exchange.has_upgraded;) {
		EXPECT((end = strstr(out->data, "\r\n\r\n")));
		out->length -= (size_t)(end + 4 - out->data);
		memmove(out->data, end + 4, out->length + 1);
	}
	again.expects_no_body = exchange.answer.parser.expects_no_body;
	read_again(&exchange.answer, &again);
	EXPECT(!exchange.keeps_alive || !again.ends_with_connection);
	EXPECT(!exchange.echoes.count ||
	       !(holds(&again.first, VALUE) || holds(&again.headers, VALUE) ||
		 holds(&again.body, VALUE) || holds(&again.trailers, VALUE)));
}

static void add_echo(struct buf *text, const char *secret, const char *around, size_t length)
{
	AUTO_BUF plain = {0};

	buf_add(&plain, around, length);
	buf_addf(&plain, "%s", secret);
	buf_add(&plain, around, length);
	buf_addf(text, " %s ", secret);
	base64_encode(plain.data, plain.length, text);
}

/* Whatever is around the value, and however it is cut, the client gets the stand-in's echo. */
static void try_echo(const char *around, size_t length, size_t step)
{
	CLEANUP(exchange_clear) struct exchange exchange;
	AUTO_BUF sent = {0};
	AUTO_BUF wanted = {0};

	buf_addf(&sent, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n");
	buf_add(&wanted, sent.data, sent.length);
	add_echo(&sent, VALUE, around, length);
	add_echo(&wanted, STAND_IN, around, length);
	pass_answer(&exchange, "GET http://localhost/ HTTP/1.1\r\n\r\n", sent.data, sent.length,
		    step);
	EXPECT(memmem(around, length, "tok_", strlen("tok_")) ||
	       strcmp(exchange.answer.out.data, wanted.data) == 0);
}

static void try_setting(const char *text)
{
	struct destination to;
	struct upstream upstream;

	if (destination_parse(text, &to)) {
		check_destination(&to);
		EXPECT(to.is_wildcard || upstream_is_bypassed(destination_spell(&to).text, &to));
	}
	if (upstream_parse(text, &upstream))
		check_destination(&upstream.at);
	EXPECT(destination_parse("www.example.test:80", &to));
	upstream_is_bypassed(text, &to);
	EXPECT(destination_parse("192.0.2.1:80", &to));
	upstream_is_bypassed(text, &to);
}

void fuzz_one(char *input, size_t size)
{
	static const struct upstream upstream = {.credentials = "user:password"};
	const size_t step = size % 2 ? SIZE_MAX : 1 + size / 2 % 7;
	struct destination tunnel;

	EXPECT(destination_parse("localhost:443", &tunnel));
	try_request((struct path){.is_private = true}, input, size, step);
	try_request((struct path){.upstream = &upstream}, input, size, step);
	try_request((struct path){.to = &tunnel, .is_private = true}, input, size, step);
	try_answer("GET http://localhost/ HTTP/1.1\r\n\r\n", input, size, step);
	try_answer("HEAD http://localhost/ HTTP/1.1\r\n\r\n", input, size, step);
	try_answer("GET http://other.test/ HTTP/1.0\r\nConnection: keep-alive\r\n\r\n", input, size,
		   step);
	try_answer("GET http://other.test/ HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: a\r\n\r\n",
		   input, size, step);
	try_echo(input, MIN(size, 64), step);
	try_setting(input);
}
