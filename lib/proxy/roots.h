/* The certificates that the host trusts, as PEM text without repeats. */
#pragma once

#include "protocol/secrets.h"
#include "util/buf.h"

/* As in OpenSSL, each of the host's two variables takes the place of a default. */
int roots_read(const struct secrets_message *message, const char *default_file,
	       const char *default_folder, struct buf *roots, sbx_error **err);
/* Takes only certificates, since the file may hold a key too. Sets errno. */
bool roots_add_file(struct buf *roots, const char *path);
