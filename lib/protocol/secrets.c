#include "protocol/secrets.h"

#include <errno.h>

#include "protocol/wire.h"
#include "util/fd.h"

const struct field secrets_fields[] = {FIELD(secrets_message, entries, LIST),
				       FIELD(secrets_message, cert_file, TEXT),
				       FIELD(secrets_message, cert_folders, LIST),
				       FIELD(secrets_message, client_files, LIST),
				       {0}};

const char *const trust_variables[] = {"SSL_CERT_FILE",
				       "CURL_CA_BUNDLE",
				       "GIT_SSL_CAINFO",
				       "REQUESTS_CA_BUNDLE",
				       "PIP_CERT",
				       "NODE_EXTRA_CA_CERTS",
				       "npm_config_cafile",
				       "CARGO_HTTP_CAINFO",
				       "AWS_CA_BUNDLE",
				       "DENO_CERT",
				       NULL};

bool secrets_send(int control, const struct secrets_message *message)
{
	AUTO_BUF bytes = {0};
	int ends[2];

	if (!wire_encode_fields(secrets_fields, message, &bytes) ||
	    !fd_socketpair(SOCK_STREAM, ends))
		return false;
	AUTO_FD ours = ends[0], theirs = ends[1];

	/* No one reads until the proxy has started, so it all has to fit the socket. */
	if (fd_set_nonblocking(ours) && fd_send_all(ours, bytes.data, bytes.length))
		return shutdown(ours, SHUT_WR) == 0 &&
		       wire_send_fd(control, FRAME_SECRETS, theirs, NULL);
	errno = errno == EAGAIN ? E2BIG : errno;
	return false;
}

void secrets_clear(struct secrets_message *message)
{
	fields_clear(secrets_fields, message);
}
