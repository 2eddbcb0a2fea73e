/* What sbx-proxy reads. An input is tried as a request, as an answer, and as a setting. */
#include "fuzz.h"
#include "proxy/proxy.h"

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

/* Whoever gets it must see one head, whose lines end in one way. */
static void check_spelling(const struct buf *head)
{
	EXPECT(!head->failed && strlen(head->data) == head->length);
	EXPECT(request_head_length(head->data, head->length) == head->length);
	for (const char *at = head->data; *at; at++)
		EXPECT((at[0] == '\r') == (at[1] == '\n'));
}

static void try_request(char *head, size_t length)
{
	const struct upstream upstream = {.credentials = "user:password"};
	struct buf direct = {0}, relayed = {0};
	struct request request, again = {0};
	const int status = request_parse(head, length, &request);

	EXPECT(status == 0 || status == 400);
	if (status == 0) {
		EXPECT(request.to.port && !request.to.is_wildcard && request.body >= CHUNKED);
		check_destination(&request.to);
		request_spell(&request, NULL, &direct);
		check_spelling(&direct);
		EXPECT(!strcasestr(direct.data, "\nProxy-"));

		/* The host's proxy must be asked for what was checked. */
		request_spell(&request, &upstream, &relayed);
		check_spelling(&relayed);
		EXPECT(request_parse(relayed.data, relayed.length, &again) == 0);
		expect_same(&request.to, &again.to);
		EXPECT(strcmp(request.method, again.method) == 0);
		EXPECT(request.is_connect ||
		       (request.body == again.body &&
			strcmp(buf_text(&request.headers), buf_text(&again.headers)) == 0));
	}
	buf_clear(&request.headers);
	buf_clear(&again.headers);
	buf_clear(&direct);
	buf_clear(&relayed);
}

static void try_answer(const char *data, size_t length)
{
	/* With the NUL that follows what is added. */
	char *head = malloc(length + sizeof(CLOSING) + 1);
	bool is_interim;
	size_t rewritten;

	EXPECT(head);
	rewritten = response_close(memcpy(head, data, length), length, &is_interim);
	EXPECT(request_head_length(head, rewritten) == rewritten);
	EXPECT(!is_interim || rewritten == length);
	free(head);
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
	const size_t length = request_head_length(input, size);

	EXPECT(length <= size);
	if (length) {
		try_answer(input, length);
		try_request(input, length);
	} else {
		try_setting(input);
	}
}
