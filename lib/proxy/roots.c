#include "proxy/roots.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>

#include "util/folder.h"
#include "util/path.h"

#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"

enum {
	LARGEST_FILE = 16 << 20
};

bool roots_add_file(struct buf *roots, const char *path)
{
	AUTO_BUF text = {0};
	struct stat st;

	/* Opening a named pipe would wait. */
	if (stat(path, &st) < 0 ||
	    (S_ISREG(st.st_mode) && !buf_add_file(&text, path, LARGEST_FILE)))
		return false;
	for (const char *at = buf_text(&text), *end;
	     (at = strstr(at, BEGIN)) && (end = strstr(at + strlen(BEGIN), "-----")); at = end) {
		const size_t length = (size_t)(end - at) + strlen(END);

		if (strncmp(end, END, strlen(END)) == 0 &&
		    !memmem(buf_text(roots), roots->length, at, length))
			buf_addf(roots, "%.*s\n", (int)length, at);
	}
	return true;
}

/* OpenSSL finds a certificate in a folder only under its hash. */
static void add_folder(struct buf *roots, const char *folder)
{
	AUTO_DIR *listing = folder_read(AT_FDCWD, folder, 0);
	char path[PATH_MAX];

	for (const struct dirent *entry; (entry = folder_next(listing));)
		if (fnmatch("????????.[0-9]*", entry->d_name, 0) == 0 &&
		    path_join_into(path, folder, entry->d_name))
			roots_add_file(roots, path);
}

int roots_read(const struct secrets_message *message, const char *default_file,
	       const char *default_folder, struct buf *roots, sbx_error **err)
{
	if (!message->cert_file)
		roots_add_file(roots, default_file);
	else if (!roots_add_file(roots, message->cert_file))
		return error_errno(err, SBX_ESETUP, "cannot read SSL_CERT_FILE, %s",
				   message->cert_file);
	if (!message->cert_folders.count)
		add_folder(roots, default_folder);
	for (size_t i = 0; i < message->cert_folders.count; i++)
		add_folder(roots, message->cert_folders.items[i]);
	return roots->failed ? error_nomem(err) : 0;
}
