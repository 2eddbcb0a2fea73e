/*
 * OpenSSL, which is loaded only for `credentials`. Linking it would add milliseconds to the start
 * of every proxy.
 */
#pragma once

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "util/error.h"

#if OPENSSL_VERSION_MAJOR < 3
#error "sbx-proxy needs the headers of OpenSSL 3 or later"
#endif

struct openssl {
#define FUNCTION(name) __typeof__(name) *(name);
#include "proxy/linux/openssl.def"
#undef FUNCTION
};

int openssl_load(struct openssl *openssl, sbx_error **err);
/* The reason for this thread's latest failure. */
const char *openssl_reason(const struct openssl *openssl);
