#include "proxy/linux/authority.h"

#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#define ALL_IPV6 "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"

enum {
	DAY = 24 * 3600,
	/* A named sandbox may last long, and the keys end with it anyway. */
	AUTHORITY_DAYS = 3650,
	SERVER_DAYS = 30
};

/* With no common name, which a client would check as if it were a host's. */
static bool name_subject(const struct openssl *o, X509 *certificate, const char *role,
			 uint64_t serial)
{
	X509_NAME *subject = o->X509_get_subject_name(certificate);
	char text[64];

	snprintf(text, sizeof(text), "libsbx %s %016llx", role, (unsigned long long)serial);
	return o->X509_NAME_add_entry_by_txt(subject, "O", MBSTRING_ASC, (unsigned char *)text, -1,
					     -1, 0);
}

/* extensions has a name and then a value for each, as openssl.cnf spells them. */
static X509 *make_certificate(const struct authority *authority, const char *const *extensions)
{
	const struct openssl *o = authority->openssl;
	const bool is_own = !authority->certificate;
	X509 *made = o->X509_new(), *issuer = is_own ? made : authority->certificate;
	X509V3_CTX context = {0};
	uint64_t serial;
	bool ok = made && getentropy(&serial, sizeof(serial)) == 0 &&
		  o->X509_set_version(made, X509_VERSION_3) &&
		  o->ASN1_INTEGER_set_uint64(o->X509_get_serialNumber(made), serial | 1) &&
		  o->X509_gmtime_adj(o->X509_getm_notBefore(made), -DAY) &&
		  o->X509_gmtime_adj(o->X509_getm_notAfter(made),
				     (long)DAY * (is_own ? AUTHORITY_DAYS : SERVER_DAYS)) &&
		  name_subject(o, made, is_own ? "authority" : "proxy", serial) &&
		  o->X509_set_issuer_name(made, o->X509_get_subject_name(issuer)) &&
		  o->X509_set_pubkey(made, is_own ? authority->key : authority->server_key);

	o->X509V3_set_ctx(&context, issuer, made, NULL, NULL, 0);
	for (; ok && *extensions; extensions += 2) {
		X509_EXTENSION *extension =
			o->X509V3_EXT_nconf(NULL, &context, extensions[0], extensions[1]);

		ok = extension && o->X509_add_ext(made, extension, -1);
		o->X509_EXTENSION_free(extension);
	}
	if (ok && o->X509_sign(made, authority->key, o->EVP_sha256()))
		return made;
	o->X509_free(made);
	return NULL;
}

/* A kind of name that no constraint mentions would be free, so each kind gets one. */
static bool spell_constraints(const struct strv *entries, struct buf *text)
{
	bool has_name = false, has_address = false;
	struct destination host;

	buf_addf(text, "critical");
	for (size_t i = SECRET_HOST; i < entries->count; i += SECRET_WORDS) {
		if (!destination_parse(entries->items[i], &host))
			return false;
		/* As under `hosts`, each of the loopback's names stands for the others. */
		const bool is_loopback = destination_is_loopback(&host);

		if (is_loopback)
			buf_addf(text, ",permitted;DNS:localhost,permitted;IP:127.0.0.0/255.0.0.0,"
				       "permitted;IP:::1/" ALL_IPV6);
		else if (host.is_literal)
			buf_addf(text, ",permitted;IP:%s/%s", host.name,
				 strchr(host.name, ':') ? ALL_IPV6 : "255.255.255.255");
		else
			buf_addf(text, ",permitted;DNS:%s", host.name + host.is_wildcard);
		has_name |= is_loopback || !host.is_literal;
		has_address |= is_loopback || host.is_literal;
	}
	if (!has_name)
		buf_addf(text, ",permitted;DNS:invalid");
	if (!has_address)
		buf_addf(text, ",excluded;IP:0.0.0.0/0.0.0.0,excluded;IP:::/::");
	return !text->failed;
}

static bool add_pem(const struct openssl *o, const X509 *certificate, struct buf *pem)
{
	BIO *memory = o->BIO_new(o->BIO_s_mem());
	const bool ok = memory && o->PEM_write_bio_X509(memory, certificate);
	char *bytes = NULL;
	const long length = ok ? o->BIO_ctrl(memory, BIO_CTRL_INFO, 0, &bytes) : 0;

	if (ok)
		buf_add(pem, bytes, (size_t)length);
	o->BIO_free(memory);
	return ok;
}

bool authority_make(struct authority *authority, const struct strv *entries, struct buf *pem)
{
	const struct openssl *o = authority->openssl;
	AUTO_BUF constraints = {0};

	if (!spell_constraints(entries, &constraints) ||
	    !(authority->key = o->EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256")) ||
	    !(authority->server_key = o->EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256")))
		return false;
	authority->certificate = make_certificate(
		authority, WORDS("basicConstraints", "critical,CA:TRUE,pathlen:0", "keyUsage",
				 "critical,keyCertSign", "subjectKeyIdentifier", "hash",
				 "nameConstraints", constraints.data));
	return authority->certificate && add_pem(o, authority->certificate, pem);
}

X509 *authority_issue(const struct authority *authority, const struct destination *name)
{
	char alternative[sizeof("DNS:") + sizeof(name->name)];

	snprintf(alternative, sizeof(alternative), "%s:%s", name->is_literal ? "IP" : "DNS",
		 name->name);
	return make_certificate(
		authority, WORDS("basicConstraints", "critical,CA:FALSE", "keyUsage",
				 "critical,digitalSignature", "extendedKeyUsage", "serverAuth",
				 "authorityKeyIdentifier", "keyid", "subjectAltName", alternative));
}
