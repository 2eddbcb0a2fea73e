/* No back end of macOS takes `credentials`, so its proxy needs no OpenSSL. */
#include "proxy/tls.h"

#include <stdio.h>

#define LACKING "TLS is opened only on Linux"

int tls_new(const struct secrets_message *message, struct tls **made, struct buf *bundle,
	    sbx_error **err)
{
	(void)message, (void)made, (void)bundle;
	return error_set(err, SBX_EUNSUPPORTED, LACKING);
}

bool tls_accept(struct tls *tls, struct stream *client, const struct destination *as)
{
	(void)tls, (void)client, (void)as;
	return false;
}

bool tls_connect(struct tls *tls, struct stream *server, const struct destination *to, char *why,
		 size_t size)
{
	(void)tls, (void)server, (void)to;
	snprintf(why, size, LACKING);
	return false;
}
