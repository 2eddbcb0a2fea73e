#include "proxy/tls.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "protocol/channel.h"
#include "proxy/linux/authority.h"
#include "proxy/roots.h"
#include "util/clock.h"

#define PROTOCOL "\x08http/1.1"

enum {
	HANDSHAKE_MS = 30000,
	MOST_WARNINGS = 32
};

struct tls {
	struct openssl openssl;
	struct authority authority;
	SSL_CTX *accepting, *connecting;
	/* Read before the command could change them, and parsed, which is slow, on first use. */
	struct buf roots;
	pthread_mutex_t roots_lock;
	atomic_int warnings;
};

/* The state of a stream. */
struct session {
	const struct openssl *openssl;
	SSL *ssl;
};

/* Turns what a call of OpenSSL gave into what read() would. */
static ssize_t outcome(struct stream *stream, int rc)
{
	const struct session *session = stream->state;
	const int error = session->openssl->SSL_get_error(session->ssl, rc);

	if (error == SSL_ERROR_NONE || error == SSL_ERROR_ZERO_RETURN)
		return error == SSL_ERROR_NONE ? rc : 0;
	stream->wants = error == SSL_ERROR_WANT_WRITE ? POLLOUT : POLLIN;
	errno = error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE ? EAGAIN : ECONNRESET;
	return -1;
}

static int bounded(size_t length)
{
	return length < INT_MAX ? (int)length : INT_MAX;
}

static ssize_t session_read(struct stream *stream, void *bytes, size_t most)
{
	const struct session *session = stream->state;

	session->openssl->ERR_clear_error();
	return outcome(stream, session->openssl->SSL_read(session->ssl, bytes, bounded(most)));
}

static ssize_t session_write(struct stream *stream, const void *bytes, size_t length)
{
	const struct session *session = stream->state;

	session->openssl->ERR_clear_error();
	const ssize_t sent =
		outcome(stream, session->openssl->SSL_write(session->ssl, bytes, bounded(length)));

	if (sent == 0)
		errno = EPIPE;
	return sent ? sent : -1;
}

static void session_finish(struct stream *stream)
{
	const struct session *session = stream->state;

	session->openssl->SSL_shutdown(session->ssl);
}

static void session_free(struct stream *stream)
{
	struct session *session = stream->state;

	if (session)
		session->openssl->SSL_free(session->ssl);
	free(session);
	stream->state = NULL;
	stream->ops = NULL;
}

static const struct stream_ops session_ops = {session_read, session_write, session_finish,
					      session_free};

static SSL *session_new(const struct tls *tls, SSL_CTX *context, struct stream *stream)
{
	struct session *session = stream->state = malloc(sizeof(*session));

	if (!session)
		return NULL;
	*session = (struct session){&tls->openssl, tls->openssl.SSL_new(context)};
	return session->ssl && tls->openssl.SSL_set_fd(session->ssl, stream->fd) ? session->ssl
										 : NULL;
}

static bool shake_hands(struct stream *stream, int (*step)(SSL *))
{
	const struct session *session = stream->state;
	const int64_t deadline = clock_after(HANDSHAKE_MS);
	ssize_t rc;

	do {
		session->openssl->ERR_clear_error();
		rc = outcome(stream, step(session->ssl));
	} while (rc < 0 && errno == EAGAIN && clock_now() < deadline &&
		 poll(&(struct pollfd){stream->fd, stream->wants, 0}, 1,
		      clock_poll_timeout(deadline)) > 0);
	stream->ops = rc > 0 ? &session_ops : NULL;
	return rc > 0;
}

bool tls_accept(struct tls *tls, struct stream *client, const struct destination *as)
{
	const struct openssl *o = &tls->openssl;
	X509 *certificate = authority_issue(&tls->authority, as);
	SSL *ssl = session_new(tls, tls->accepting, client);
	const bool ok = certificate && ssl && o->SSL_use_certificate(ssl, certificate) &&
			o->SSL_use_PrivateKey(ssl, tls->authority.server_key) &&
			shake_hands(client, o->SSL_accept);

	o->X509_free(certificate);
	if (!ok)
		session_free(client);
	return ok;
}

/* A certificate that cannot be parsed is passed over, and so is not trusted. */
static void parse_roots(struct tls *tls)
{
	const struct openssl *o = &tls->openssl;

	pthread_mutex_lock(&tls->roots_lock);
	for (const char *at = buf_text(&tls->roots); (at = strstr(at, "-----BEGIN")); at++) {
		BIO *memory = o->BIO_new_mem_buf(at, -1);
		X509 *root = memory ? o->PEM_read_bio_X509(memory, NULL, NULL, NULL) : NULL;

		if (root)
			o->X509_STORE_add_cert(o->SSL_CTX_get_cert_store(tls->connecting), root);
		o->X509_free(root);
		o->BIO_free(memory);
	}
	buf_clear(&tls->roots);
	pthread_mutex_unlock(&tls->roots_lock);
}

static bool expect_name(const struct openssl *o, SSL *ssl, const struct destination *to)
{
	X509_VERIFY_PARAM *checks = o->SSL_get0_param(ssl);

	if (to->is_literal)
		return o->X509_VERIFY_PARAM_set1_ip_asc(checks, to->name);
	o->X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	return o->X509_VERIFY_PARAM_set1_host(checks, to->name, 0) &&
	       o->SSL_ctrl(ssl, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name,
			   (char *)to->name);
}

bool tls_connect(struct tls *tls, struct stream *server, const struct destination *to, char *why,
		 size_t size)
{
	const struct openssl *o = &tls->openssl;
	struct message warning = {.type = MESSAGE_WARNING};

	parse_roots(tls);
	SSL *ssl = session_new(tls, tls->connecting, server);

	if (ssl && expect_name(o, ssl, to) && shake_hands(server, o->SSL_connect))
		return true;
	const long verdict = ssl ? o->SSL_get_verify_result(ssl) : X509_V_OK;

	if (verdict == X509_V_OK)
		snprintf(why, size, "TLS with %s failed: %s", destination_spell(to).text,
			 openssl_reason(o));
	else
		snprintf(why, size,
			 "the certificate of %s is not trusted: %s. The host's SSL_CERT_FILE or "
			 "SSL_CERT_DIR can name its authority",
			 destination_spell(to).text, o->X509_verify_cert_error_string(verdict));
	session_free(server);
	/* Few clients show the body of a refusal. */
	snprintf(warning.text, sizeof(warning.text), "credentials: %.1000s", why);
	if (tls->warnings < MOST_WARNINGS && tls->warnings++ < MOST_WARNINGS)
		channel_send(CHANNEL_FD, &warning);
	return false;
}

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *length,
			   const unsigned char *offered, unsigned int size, void *unused)
{
	(void)ssl, (void)unused;
	if (!memmem(offered, size, PROTOCOL, strlen(PROTOCOL)))
		return SSL_TLSEXT_ERR_NOACK;
	*chosen = (const unsigned char *)&PROTOCOL[1];
	*length = (unsigned char)PROTOCOL[0];
	return SSL_TLSEXT_ERR_OK;
}

static SSL_CTX *context_new(const struct openssl *o, const SSL_METHOD *method)
{
	SSL_CTX *context = o->SSL_CTX_new(method);

	if (!context ||
	    !o->SSL_CTX_ctrl(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, NULL))
		return NULL;
	o->SSL_CTX_ctrl(context, SSL_CTRL_MODE,
			SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER, NULL);
	o->SSL_CTX_ctrl(context, SSL_CTRL_SET_SESS_CACHE_MODE, SSL_SESS_CACHE_OFF, NULL);
	/* Many peers close without a word, and HTTP's own framing shows what is cut short. */
	o->SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION |
						SSL_OP_NO_TICKET);
	return context;
}

/* The proxy exits after a failure, so nothing is freed. */
int tls_new(const struct secrets_message *message, struct tls **made, struct buf *bundle,
	    sbx_error **err)
{
	struct tls *tls = *made = malloc(sizeof(*tls));

	if (!tls)
		return error_nomem(err);
	const struct openssl *o = &tls->openssl;

	*tls = (struct tls){.authority.openssl = o, .roots_lock = PTHREAD_MUTEX_INITIALIZER};
	TRY(openssl_load(&tls->openssl, err));
	if (!(tls->accepting = context_new(o, o->TLS_server_method())) ||
	    !(tls->connecting = context_new(o, o->TLS_client_method())) ||
	    !authority_make(&tls->authority, &message->entries, bundle))
		return error_set(err, SBX_ESETUP, "cannot set up TLS: %s", openssl_reason(o));
	o->SSL_CTX_set_alpn_select_cb(tls->accepting, choose_protocol, NULL);
	o->SSL_CTX_set_num_tickets(tls->accepting, 0);
	o->SSL_CTX_set_verify(tls->connecting, SSL_VERIFY_PEER, NULL);
	TRY(roots_read(message, o->X509_get_default_cert_file(), o->X509_get_default_cert_dir(),
		       &tls->roots, err));
	buf_add(bundle, buf_text(&tls->roots), tls->roots.length);
	for (size_t i = 0; i < message->client_files.count; i++)
		roots_add_file(bundle, message->client_files.items[i]);
	return bundle->failed ? error_nomem(err) : 0;
}
