#include "proxy/credentials.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "protocol/channel.h"
#include "protocol/wire.h"
#include "proxy/tls.h"
#include "util/fd.h"

static int receive(int socket, struct secrets_message *message, sbx_error **err)
{
	const size_t step = 64 << 10;
	AUTO_BUF bytes = {0};
	ssize_t got = -1;

	for (char *room;
	     (room = buf_reserve(&bytes, step)) && (got = fd_read(socket, room, step)) > 0;)
		buf_commit(&bytes, (size_t)got);
	if (got != 0)
		return error_errno(err, SBX_ESETUP, "sbx-proxy did not get them");
	return wire_decode_fields(&bytes, secrets_fields, message, err);
}

/* The table keeps the message's texts. */
static int fill(struct credentials *credentials, struct secrets_message *message, sbx_error **err)
{
	const size_t count = message->entries.count / SECRET_WORDS;

	if (!count || !(credentials->list = calloc(count, sizeof(*credentials->list))))
		return error_nomem(err);
	for (size_t i = 0; i < count; i++) {
		char *const *words = message->entries.items + i * SECRET_WORDS;
		struct credential *credential = &credentials->list[i];

		credential->stand_in = words[SECRET_STAND_IN];
		credential->value = words[SECRET_VALUE];
		if (!destination_parse(words[SECRET_HOST], &credential->host) ||
		    strlen(credential->stand_in) != strlen(credential->value))
			return error_set(err, SBX_ESETUP, "sbx-proxy got them garbled");
	}
	credentials->count = count;
	message->entries = (struct strv){0};
	return 0;
}

void credentials_load(struct credentials *credentials, int socket)
{
	CLEANUP(secrets_clear) struct secrets_message secrets = {0};
	struct message message = {.type = MESSAGE_CERTIFICATES};
	AUTO_FD owned = socket;
	AUTO_BUF bundle = {0};
	sbx_error *err = NULL;

	if (receive(owned, &secrets, &err) < 0 ||
	    tls_new(&secrets, &credentials->tls, &bundle, &err) < 0 ||
	    fill(credentials, &secrets, &err) < 0)
		channel_fail(CHANNEL_FD, err);
	for (size_t at = 0; at < bundle.length; at += strlen(message.text)) {
		snprintf(message.text, sizeof(message.text), "%.*s", (int)sizeof(message.text) - 1,
			 bundle.data + at);
		if (!channel_send(CHANNEL_FD, &message))
			_exit(1);
	}
	if (!channel_send(CHANNEL_FD, &(struct message){.type = MESSAGE_READY}))
		_exit(1);
}

bool credential_is_for(const struct credential *credential, const struct destination *to)
{
	const struct destination_text entry = destination_spell(&credential->host);

	return hosts_find(WORDS(entry.text), to);
}

bool credentials_cover(const struct credentials *credentials, const struct destination *to)
{
	for (size_t i = 0; i < credentials->count; i++)
		if (credential_is_for(&credentials->list[i], to))
			return true;
	return false;
}
