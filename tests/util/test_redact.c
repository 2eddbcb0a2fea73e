/* SPDX-License-Identifier: MIT */
/* The copies of files that mix settings and credentials. Every credential here holds "hush". */
#include "support/expect.h"
#include "util/redact.h"

static const struct {
	const char *name, *text, *copy;
} files[] = {
	{".npmrc",
	 "; was hush\n"
	 "registry=https://me:hush@npm.example.test/ # hush\n"
	 "//npm.example.test/:_authToken=hush\n"
	 "  cache = \"/var/a;b\"\n"
	 "//npm.example.test/:_password = \"hush==\"\n"
	 "_auth=hush\n"
	 "key=\"-----BEGIN PRIVATE KEY-----\nhush=\n-----END PRIVATE KEY-----\"\n"
	 "@secret:registry=https://npm.example.test/a?token=hush\n"
	 "Hush0\n"
	 "always-auth=true\n"
	 "save-exact",
	 "registry=https://npm.example.test/\n"
	 "  cache = \"/var/a;b\"\n"
	 "@secret:registry=https://npm.example.test/a?token=\n"
	 "always-auth=true\n"
	 "save-exact\n"},
	{"/home/me/.config/pnpm/rc", "store-dir=/s\n//a.test/:_authToken=${hush}\n",
	 "store-dir=/s\n"},
	{".npmrc",
	 "registry=https://npm-proxy.fury.io/hush0123456789abcdef/me/\n"
	 "@a:registry=https://dl.cloudsmith.io/hush0123456789ab/a/b/\n"
	 "@b:registry=https://dl.cloudsmith.io/public/a/b/\n",
	 "registry=https://npm-proxy.fury.io/me/\n@a:registry=https://dl.cloudsmith.io/a/b/\n"
	 "@b:registry=https://dl.cloudsmith.io/public/a/b/\n"},
	{"gradle.properties", "systemProp.sonar.login=hush\n", "systemProp.sonar.login=\n"},
	{".yarnrc",
	 "# hush\nregistry \"https://me:hush@a.test\"\n\"//a.test/:_authToken\" \"hush\"\n"
	 "_password hush\n--install.offline true\n",
	 "registry \"https://a.test\"\n--install.offline true\n"},
	{".yarnrc.yml",
	 "npmAuthToken: >-\n  hush\n\n  hush\n"
	 "npmRegistries:\n  \"https://a.test\":\n    npmAuthIdent: 'me:hush' # hush\n"
	 "npmScopes:\n  secret-co:\n    npmRegistryServer: https://a.test\n"
	 "  b: {npmAuthToken: hush,\n    npmAlwaysAuth: true}\n"
	 "cacheFolder: /it's#here\n",
	 "npmAuthToken: \"\"\n"
	 "npmRegistries:\n  \"https://a.test\":\n    npmAuthIdent: \"\"\n"
	 "npmScopes:\n  secret-co:\n    npmRegistryServer: https://a.test\n"
	 "  b: {npmAuthToken: ,\n    npmAlwaysAuth: true}\n"
	 "cacheFolder: /it's#here\n"},
	{".pypirc",
	 "[distutils]\nindex-servers =\n  pypi\n[pypi]\nusername = __token__\n"
	 "password: hush\n  hush=\n\n  [hush]\nrepository = https://a.test/\n",
	 "[distutils]\nindex-servers =\n  pypi\n[pypi]\nusername = __token__\n"
	 "repository = https://a.test/\n"},
	{"pip.conf",
	 "[global]\nextra-index-url =\n  https://me:hu/sh@a.test/simple\n  # hush\n"
	 "  https://hush0123456789abcdef@b.test:8080/@x\nproxy = me:hush@proxy.test:3128\n",
	 "[global]\nextra-index-url =\n  https://a.test/simple\n"
	 "  https://b.test:8080/@x\nproxy = proxy.test:3128\n"},
	{"uv.toml",
	 "extra-index-url = [\n  \"https://me:hush@a.test\", # hush\n]\n[[index]]\nname = "
	 "\"a#b\"\n",
	 "extra-index-url = [\n  \"https://a.test\", \n]\n[[index]]\nname = \"a#b\"\n"},
	{".bunfig.toml",
	 "[install.scopes]\n\"@a\" = { token = \"hu\\\"sh\", url = \"https://a.test\" }\n"
	 "b = {username='me',password='hush'}\n",
	 "[install.scopes]\n\"@a\" = { token = \"\", url = \"https://a.test\" }\n"
	 "b = {username='me',password=''}\n"},
	{"config.toml",
	 "registries.a.token = 'hush'\n[registry]\ntoken = \"\"\"\nhush\n[hush]\n\"\"\"\n"
	 "[source.crates-io]\nreplace-with = \"vendored\"\n[env]\nAPI_KEY = { value = \"hush\" }\n",
	 "[registry]\n[source.crates-io]\nreplace-with = \"vendored\"\n[env]\n"},
	{"auth.toml", "[pypi-token]\npypi = \"hush\"\n[http-basic.a]\nusername = \"me\"\n",
	 "[pypi-token]\n[http-basic.a]\nusername = \"me\"\n"},
	{"gradle.properties",
	 "! hush\n# hush \\\nsigningKey=hush\\\n  hush\nmavenPass\\\n  word : hush\ngpr.key hush\n"
	 "url=https\\://me\\:hush@a.test\norg.gradle.jvmargs=-Xmx2g -Da.password=hu;sh "
	 "-Da=\\u00e9\n",
	 "signingKey=\nmavenPassword=\ngpr.key=\n"
	 "url=https://a.test\norg.gradle.jvmargs=-Xmx2g -Da.password= -Da=\\u00e9\n"},
	{"config",
	 "---\nBUNDLE_GEMS__EXAMPLE__TEST: \"me:hush\"\nBUNDLE_HTTPS://A/: hush\n"
	 "BUNDLE_PATH: \"vendor\"\nBUNDLE_MIRROR__ALL: \"https://me:hush@a.test\"\n",
	 "---\nBUNDLE_PATH: \"vendor\"\nBUNDLE_MIRROR__ALL: \"https://a.test\"\n"},
	{".gemrc", ":sources:\n- https://me:hush@a.test/\n:api_key: hush\ngem: --no-document\n",
	 ":sources:\n- https://a.test/\n:api_key: \"\"\ngem: --no-document\n"},
	{".condarc",
	 "channels:\n  - https://a.test/t/ab-hush0123-4567-89ab-cdef/main\n"
	 "api_keys:\n- hush\nssl_verify: true\n",
	 "channels:\n  - https://a.test/main\napi_keys: \"\"\nssl_verify: true\n"},
	{"settings.xml",
	 "<?xml version=\"1.0\"?>\n<!-- hush -->\n<settings xmlns='urn:a'>\n"
	 "<localRepository>/r</localRepository><!-- <password>hush</password> -->\n"
	 "<server><id>a</id><password><![CDATA[</password>hush]]></password >\n"
	 "<httpHeaders><property><value>hush</value></property></httpHeaders></server>\n"
	 "<url>https://me:hush@a.test/?a=b&amp;token=hush&amp;c=d</url><offline/>\n"
	 "<gpg.passphrase>\nhush\n</gpg.passphrase></settings><!-- hush -->",
	 "<?xml version=\"1.0\"?>\n<settings xmlns='urn:a'>\n"
	 "<localRepository>/r</localRepository>\n"
	 "<server><id>a</id><password></password>\n"
	 "<httpHeaders></httpHeaders></server>\n"
	 "<url>https://a.test/?a=b&amp;token=&amp;c=d</url><offline/>\n"
	 "<gpg.passphrase></gpg.passphrase></settings>\n"},
	{"NuGet.Config",
	 "<configuration><add key=\"a\" value=\"https://me:hush@a.test\" />"
	 "<add value=\"hush>\" key=\"http_proxy.password\"/><fileCert password='hush'/>"
	 "<packageSourceCredentials><a><add key=\"Username\" value=\"hush\"/></a>"
	 "</packageSourceCredentials><apikeys><add key=\"a\" value=\"hush\"/></apikeys>"
	 "</configuration>",
	 "<configuration><add key=\"a\" value=\"https://a.test\"/>"
	 "<add value=\"\" key=\"http_proxy.password\"/><fileCert password=''/>"
	 "<packageSourceCredentials></packageSourceCredentials><apikeys></apikeys>"
	 "</configuration>\n"},
	{"config.json",
	 "{\"auths\": {\"a.test\": {\"auth\": \"hush\"}}, \"credsStore\": \"desktop\",\n"
	 "\"HttpHeaders\": {\"X\": \"hush\"}, \"currentContext\": \"a\",\n"
	 "\"proxies\": {\"default\": {\"httpProxy\": \"http:\\/\\/me:hush@a.test\"}}}",
	 "{\"currentContext\":\"a\",\"proxies\":{\"default\":{\"httpProxy\":\"http://"
	 "a.test\"}}}\n"},
	{"auth.json", "{\"github-oauth\": {\"github.com\": \"hush\"}}", "{}\n"},

	/* Malformed. */
	{".npmrc", "cache=/c\n_auth=\"hush\n", ""},
	{"pip.conf", "[global]\nhush\n", ""},
	{"config.toml", "a = [\n\"hush\"\n", ""},
	{"config.toml", "token = \"\nhush\"\n", ""},
	{".yarnrc.yml", "npmAuthToken:\nhush\n", "{}\n"},
	{"settings.xml", "<settings><password>hush</settings>", "<settings/>\n"},
	{"settings.xml", "<!DOCTYPE a [<!ENTITY b \"hush\">]><settings/>", "<settings/>\n"},
	{"nuget.config", "<configuration><!-- hush", "<configuration/>\n"},
	{"config.json", "{\"a\": \"hush\"", "{}\n"},
};

static const char *copy_of(const char *name, const char *text, size_t length)
{
	struct buf out = {0};
	const char *copy;

	ck_assert(redact(name, text, length, &out));
	copy = format("%s", buf_text(&out));
	buf_clear(&out);
	return copy;
}

START_TEST(settings_stay_and_credentials_go)
{
	ck_assert_str_eq(copy_of(files[_i].name, files[_i].text, strlen(files[_i].text)),
			 files[_i].copy);
}

START_TEST(a_byte_order_mark_and_carriage_returns_change_nothing)
{
	const char *text = "\xef\xbb\xbf";

	for (const char *at = files[_i].text; *at; at++)
		text = format("%s%s%c", text, *at == '\n' ? "\r" : "", *at);
	ck_assert_str_eq(copy_of(files[_i].name, text, strlen(text)), files[_i].copy);
}

START_TEST(utf16_gives_an_empty_file)
{
	static const char text[] = "\xff\xfe<\0a\0/\0>\0";

	ck_assert_str_eq(copy_of("NuGet.Config", text, sizeof(text) - 1), "<configuration/>\n");
	ck_assert_str_eq(copy_of(".npmrc", text, sizeof(text) - 1), "");
}

START_TEST(too_long_a_file_gives_an_empty_one)
{
	const char *text = format("a=b%*s", REDACT_MOST_BYTES, "");

	ck_assert_str_eq(copy_of(".npmrc", text, REDACT_MOST_BYTES), "a=b\n");
	ck_assert_str_eq(copy_of(".npmrc", text, REDACT_MOST_BYTES + 1), "");
}

TEST_MAIN(EACH(settings_stay_and_credentials_go, files),
	  EACH(a_byte_order_mark_and_carriage_returns_change_nothing, files),
	  ONCE(utf16_gives_an_empty_file), ONCE(too_long_a_file_gives_an_empty_one))
