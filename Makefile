VERSION := 1.1.0
SOVERSION := 1

# V=1 shows each command.
ifneq ($(V),1)
.SILENT:
endif

# A developer's goal gets every core, unless -j says otherwise. Several goals still run in turn.
CORES := $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
ifeq ($(MAKELEVEL) $(words $(filter-out deps,$(MAKECMDGOALS))),0 1)
ifneq ($(filter demo test test-% lint cross-%,$(MAKECMDGOALS)),)
MAKEFLAGS += -j$(CORES)
endif
endif

# Other goals given with `deps` go to a second make, so that even under -j nothing is built, and
# pkg-config is asked nothing, until the packages are in.
ifneq ($(filter deps,$(MAKECMDGOALS)),)

LATER_GOALS := $(filter-out deps,$(MAKECMDGOALS))
.PHONY: $(MAKECMDGOALS)

deps:
	@.ci/deps $(LATER_GOALS)
	+@$(if $(LATER_GOALS),$(MAKE) --no-print-directory $(LATER_GOALS))

$(LATER_GOALS): deps
	@:

else

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
LIBEXECDIR ?= $(PREFIX)/libexec
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
PKGCONFIGDIR ?= $(LIBDIR)/pkgconfig

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
OBJCOPY ?= objcopy
INSTALL ?= install
CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy
SYSTEM ?= $(shell uname -s)

# For the filter generator, which runs during the build. A cross build names its compiler.
ifdef CC_FOR_BUILD
CFLAGS_FOR_BUILD ?= -O1
PKG_CONFIG_FOR_BUILD ?= pkg-config
else
CC_FOR_BUILD = $(CC)
CFLAGS_FOR_BUILD ?= $(CPPFLAGS) $(CFLAGS) $(LDFLAGS)
PKG_CONFIG_FOR_BUILD ?= $(PKG_CONFIG)
endif

# The build folder is laid out like a prefix, so that its programs run in place.
STATIC := $(BUILD)/lib/libsbx.a
HELPER := $(BUILD)/libexec/sbx-helper
PROXY := $(BUILD)/libexec/sbx-proxy
CLI := $(BUILD)/bin/sbx
BAZEL_LINK := $(BUILD)/libexec/linux-sandbox
PC_IN_PLACE := $(BUILD)/lib/pkgconfig/libsbx.pc

ifeq ($(SYSTEM),Darwin)

PLATFORM := darwin
OTHER_PLATFORM := linux
SHARED := $(BUILD)/lib/libsbx.dylib
versioned = $(SHARED:.dylib=.$(1).dylib)
SHARED_LDFLAGS = -dynamiclib -install_name @rpath/$(notdir $(SHARED_SONAME)) \
	-compatibility_version $(SOVERSION) -current_version $(SOVERSION) \
	-Wl,-headerpad_max_install_names
DROP_UNUSED := -Wl,-dead_strip
ORIGIN := @loader_path
# The helper also starts inside the sandbox, where Homebrew's libraries may be unreadable.
HELPER_LIBS = $(or $(wildcard $(shell $(PKG_CONFIG) --variable=libdir jansson)/libjansson.a), \
	$(call libs,jansson))
# Apple's linker has done it already.
localize_hidden =
# So that a program which is linked through pkg-config needs no run path.
name_installed = install_name_tool -id '$(LIBDIR)/$(notdir $(SHARED_SONAME))' '$(1)'
relative = $(shell perl -MFile::Spec -e 'print File::Spec->abs2rel(@ARGV)' '$(2)' '$(1)')
TAR_FLAGS = --uid 0 --gid 0 -s '|^|libsbx-$(VERSION)/|S'

else

PLATFORM := linux
OTHER_PLATFORM := darwin
SHARED := $(BUILD)/lib/libsbx.so
versioned = $(SHARED).$(1)
SANITIZED = $(findstring -fsanitize,$(CC) $(CFLAGS) $(LDFLAGS))
# A sanitizer's functions may be left for the program to supply.
NO_UNDEFINED := -Wl,-z,defs
SHARED_LDFLAGS = -shared -Wl,-soname,$(notdir $(SHARED_SONAME)) -Wl,--version-script=lib/libsbx.map \
	$(if $(SANITIZED),,$(NO_UNDEFINED))
DROP_UNUSED := -Wl,--gc-sections
ORIGIN := $$ORIGIN
localize_hidden = $(OBJCOPY) --localize-hidden $(1)
name_installed =
relative = $(shell realpath -ms --relative-to='$(1)' '$(2)')
TAR_FLAGS = --owner=0 --group=0 --transform 's|^|libsbx-$(VERSION)/|S'
GENERATED := $(BUILD)/gen/filters.h $(BUILD)/gen/proxy_filter.h

# A static helper starts faster, but needs static libraries, and sanitizers need a dynamic one.
HELPER_LIBS = $(call libs,libcap jansson)
HELPER_LDFLAGS ?= $(if $(SANITIZED),,$(STATIC_IF_IT_LINKS))
STATIC_IF_IT_LINKS = $(shell echo 'int main(void) { return 0; }' | \
	$(CC) $(LDFLAGS) -static -o /dev/null -x c - $(HELPER_LIBS) 2>/dev/null && echo -static)

endif

SHARED_FILE := $(call versioned,$(VERSION))
SHARED_SONAME := $(call versioned,$(SOVERSION))

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
WARNINGS += $(if $(WERROR),-Werror)
BASE_CFLAGS = -std=c11 -D_GNU_SOURCE -Iinclude $(WARNINGS)
libs = $(shell $(PKG_CONFIG) --libs $(1))

# Debian 12 packages llhttp as C source, which is compiled into the proxy. Others have a library.
ifneq ($(wildcard /usr/share/include/llhttp/llhttp.h),)
LLHTTP_CFLAGS := -isystem /usr/share/include/llhttp -DLLHTTP_STRICT_MODE=1
LLHTTP_OBJECTS := $(addprefix $(BUILD)/obj/llhttp/,api.o http.o llhttp.o)
else
LLHTTP_CFLAGS = $(shell $(PKG_CONFIG) --cflags libllhttp)
LLHTTP_LIBS = $(call libs,libllhttp)
endif

LIB_CFLAGS = $(BASE_CFLAGS) -Ilib -I$(BUILD)/gen -fPIC -fvisibility=hidden \
	-fstack-protector-strong -ffunction-sections -fdata-sections $(LLHTTP_CFLAGS) \
	$(shell $(PKG_CONFIG) --cflags yaml-0.1 jansson)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))
# A folder that is named after a system is built only there. Of the Linux back end, every system has
# the file that says whether it is available.
for_platform = $(strip $(foreach file,$(1),$(if $(findstring /$(OTHER_PLATFORM)/,$(file)), \
	$(filter lib/backend/linux/backend.c lib/backend/linux/$(PLATFORM)/%,$(file)),$(file))))
MODULES := util access protocol events workspace policy proxy supervisor backend
MODULE_SOURCES := $(filter-out %/main.c %/generate.c, \
	$(call for_platform,$(sort $(shell find $(addprefix lib/,$(MODULES)) -name '*.c'))))
MODULE_OBJECTS := $(call objects,$(MODULE_SOURCES))
# The library and each program take from this archive only the objects that they use.
MODULE_ARCHIVE := $(BUILD)/obj/modules.a
API_OBJECTS := $(call objects,lib/api/*.c)
# For the tests that build the library again: its objects, and a few that it does not use.
LIB_OBJECTS := $(API_OBJECTS) $(call objects,$(addprefix lib/backend/linux/,backend.c resident.c)) \
	$(filter-out $(addprefix $(BUILD)/obj/lib/,backend/linux/% proxy/%),$(MODULE_OBJECTS))
HELPER_OBJECTS := $(call objects,lib/helper/*.c)
PROXY_OBJECTS := $(call objects,lib/proxy/main.c) $(LLHTTP_OBJECTS)
CLI_OBJECTS := $(call objects,lib/cli/*.c lib/cli/*/*.c)

# For a program one folder below $(BUILD).
LINK_IN_PLACE = -L$(BUILD)/lib -lsbx -Wl,-rpath,'$(ORIGIN)/../lib'

.PHONY: all install uninstall dist lint analyze cross-macos format clean FORCE
.DELETE_ON_ERROR:

all: $(SHARED) $(STATIC) $(HELPER) $(PROXY) $(CLI) $(BAZEL_LINK) $(PC_IN_PLACE)

# Rewritten only when it differs, so that a new PREFIX rebuilds just what depends on it.
$(BUILD)/gen/paths.h: FORCE
	@mkdir -p $(@D)
	@printf '#define %s "%s"\n' HELPER_INSTALLED '$(LIBEXECDIR)/sbx-helper' \
		HELPER_FROM_LIBDIR '$(call relative,$(LIBDIR),$(LIBEXECDIR))/sbx-helper' >$@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@

# Each entry of a built-in list becomes a string literal.
LISTS := $(patsubst lib/policy/lists/%,$(BUILD)/gen/%.list,$(wildcard lib/policy/lists/*))
$(LISTS): $(BUILD)/gen/%.list: lib/policy/lists/%
	@mkdir -p $(@D)
	sed -e 's/[[:space:]]*$$//' -e '/^#/d' -e '/^$$/d' -e 's/[\\"]/\\&/g' -e 's/.*/"&",/' $< >$@

# The key table and the audit log need the back ends' names, and may not include from backend/.
$(BUILD)/gen/backend_names.h: lib/backend/list.h
	@mkdir -p $(@D)
	echo '#define BACKEND_NAMES' $$(sed -n 's/^BACKEND(\(.*\))$$/"\1"/p' $< | paste -sd, -) >$@

$(BUILD)/gen/version.h: Makefile | $(LISTS) $(BUILD)/gen/backend_names.h
	@$(if $(findstring s,$(firstword -$(MAKEFLAGS))),,echo 'Compiling in $(BUILD); V=1 shows how')
	@mkdir -p $(@D)
	printf '#define VERSION "%s"\n' $(VERSION) >$@

# The target's compiler puts in the target's numbers. With -O0 the C library adds no inline code,
# which the other compiler might not accept.
CALL_TABLES := $(BUILD)/gen/calls.i $(BUILD)/gen/proxy_calls.i
$(CALL_TABLES): $(BUILD)/gen/%.i: lib/backend/linux/seccomp/%.c
	@mkdir -p $(@D)
	$(CC) $(LIB_CFLAGS) $(CPPFLAGS) $(CFLAGS) -O0 -w -MMD -MP -MT $@ -MF $(@:.i=.d) -E -o $@ $<

$(BUILD)/gen/filtergen: lib/backend/linux/seccomp/generate.c $(CALL_TABLES)
	$(CC_FOR_BUILD) $(BASE_CFLAGS) -Ilib $(CFLAGS_FOR_BUILD) -o $@ $^ \
		$(shell $(PKG_CONFIG_FOR_BUILD) --cflags --libs libseccomp)

$(BUILD)/gen/filters.h: $(BUILD)/gen/filtergen
	$< >$@

$(BUILD)/gen/proxy_filter.h: $(BUILD)/gen/filtergen
	$< proxy >$@

$(BUILD)/obj/lib/proxy/linux/confine.o: $(BUILD)/gen/proxy_filter.h
$(BUILD)/obj/lib/api/locate.o: $(BUILD)/gen/paths.h
$(BUILD)/obj/lib/backend/linux/seccomp/filter.o: $(BUILD)/gen/filters.h

$(BUILD)/obj/lib/%.o: lib/%.c | $(BUILD)/gen/version.h
	@mkdir -p $(@D)
	$(CC) $(LIB_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/obj/llhttp/%.o: /usr/share/llhttp/%.c
	@mkdir -p $(@D)
	$(CC) $(LIB_CFLAGS) $(CPPFLAGS) $(CFLAGS) -w -c -o $@ $<

$(MODULE_ARCHIVE): $(MODULE_OBJECTS)
	rm -f $@ && $(AR) qcs $@ $^

$(SHARED_FILE): $(API_OBJECTS) $(MODULE_ARCHIVE) lib/libsbx.map
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $(SHARED_LDFLAGS) $(DROP_UNUSED) -o $@ $(filter-out %.map,$^) \
		$(call libs,yaml-0.1 jansson)

$(SHARED): $(SHARED_FILE)
	ln -sf $(<F) $(SHARED_SONAME)
	ln -sf $(notdir $(SHARED_SONAME)) $@

# One object with only sbx_* global, so that internal names cannot clash with the host's.
# objcopy cannot hide a name in LTO bytecode.
$(API_OBJECTS) $(MODULE_OBJECTS): override CFLAGS += -fno-lto
$(STATIC): $(API_OBJECTS) $(MODULE_ARCHIVE)
	@mkdir -p $(@D)
	$(CC) -r -nostdlib -o $(BUILD)/obj/libsbx.o $^
	$(call localize_hidden,$(BUILD)/obj/libsbx.o)
	rm -f $@ && $(AR) rcs $@ $(BUILD)/obj/libsbx.o

$(HELPER): $(HELPER_OBJECTS) $(MODULE_ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $(HELPER_LDFLAGS) $(DROP_UNUSED) -o $@ $^ $(HELPER_LIBS)

# Never static, since the system's resolver loads modules, and credentials load OpenSSL.
$(PROXY): $(PROXY_OBJECTS) $(MODULE_ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $(DROP_UNUSED) -o $@ $^ $(LLHTTP_LIBS) -pthread -ldl

# Each only once, since macOS refuses a program that repeats one.
CLI_LIBRARY_FOLDERS = $(filter-out ../lib,$(call relative,$(BINDIR),$(LIBDIR))) ../lib

$(CLI): $(CLI_OBJECTS) $(SHARED) $(BUILD)/gen/paths.h
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(CLI_OBJECTS) -L$(BUILD)/lib -lsbx \
		$(call libs,yaml-0.1 jansson) \
		$(foreach folder,$(CLI_LIBRARY_FOLDERS),-Wl,-rpath,'$(ORIGIN)/$(folder)')

$(BAZEL_LINK): | $(CLI)
	@mkdir -p $(@D)
	ln -sf ../bin/sbx $@

# Folders under the prefix are written relative to it, so that pkg-config can follow a moved one.
pc_folder = $(patsubst $(PREFIX)/%,$${prefix}/%,$(1))

$(BUILD)/gen/libsbx.pc: pkgconfig/libsbx.pc.in FORCE
	@mkdir -p $(@D)
	sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@LIBDIR@|$(call pc_folder,$(LIBDIR))|' \
		-e 's|@INCLUDEDIR@|$(call pc_folder,$(INCLUDEDIR))|' -e 's|@VERSION@|$(VERSION)|' \
		$< >$@.new
	@mv -f $@.new $@

# With its folder in PKG_CONFIG_PATH, a binding builds against the library before it is installed.
$(PC_IN_PLACE): pkgconfig/libsbx.pc.in Makefile
	@mkdir -p $(@D)
	sed -e 's|@PREFIX@|$(abspath $(BUILD))|' -e 's|@LIBDIR@|$${prefix}/lib|' \
		-e 's|@INCLUDEDIR@|$(CURDIR)/include|' -e 's|@VERSION@|$(VERSION)|' $< >$@

HEADERS := $(wildcard include/*)
MAN_PAGES := $(wildcard man/*.[1-9])
man_folder = $(DESTDIR)$(MANDIR)/man$(subst .,,$(suffix $(1)))
# Every other name in a page's NAME section becomes a link to it.
man_links = $(filter-out $(notdir $(1)),$(addsuffix $(suffix $(1)), \
	$(shell sed -n '/^\.Nd/q; s/^\.Nm \([^ ]*\).*/\1/p' $(1))))

define install_page
$(INSTALL) -d '$(call man_folder,$(1))'
$(INSTALL) -m 644 $(1) '$(call man_folder,$(1))'
@for link in $(call man_links,$(1)); do \
	ln -sf $(notdir $(1)) '$(call man_folder,$(1))'/$$link || exit; done

endef

# $(call remove,FOLDER,FILES)
define remove
@for name in $(notdir $(2)); do rm -f '$(1)'/$$name || exit; done

endef

install: all $(BUILD)/gen/libsbx.pc
	$(INSTALL) -d '$(DESTDIR)$(BINDIR)' '$(DESTDIR)$(LIBDIR)' '$(DESTDIR)$(LIBEXECDIR)' \
		'$(DESTDIR)$(INCLUDEDIR)' '$(DESTDIR)$(PKGCONFIGDIR)'
	$(INSTALL) -m 755 $(CLI) '$(DESTDIR)$(BINDIR)'
	$(INSTALL) -m 755 $(HELPER) $(PROXY) '$(DESTDIR)$(LIBEXECDIR)'
	ln -sf '$(call relative,$(LIBEXECDIR),$(BINDIR))/sbx' '$(DESTDIR)$(LIBEXECDIR)/linux-sandbox'
	$(INSTALL) -m 755 $(SHARED_FILE) '$(DESTDIR)$(LIBDIR)'
	$(call name_installed,$(DESTDIR)$(LIBDIR)/$(notdir $(SHARED_FILE)))
	cp -RPf $(SHARED_SONAME) $(SHARED) '$(DESTDIR)$(LIBDIR)'
	$(INSTALL) -m 644 $(STATIC) '$(DESTDIR)$(LIBDIR)'
	$(INSTALL) -m 644 $(HEADERS) '$(DESTDIR)$(INCLUDEDIR)'
	$(INSTALL) -m 644 $(BUILD)/gen/libsbx.pc '$(DESTDIR)$(PKGCONFIGDIR)'
	$(foreach page,$(MAN_PAGES),$(call install_page,$(page)))

uninstall:
	$(call remove,$(DESTDIR)$(BINDIR),$(CLI))
	$(call remove,$(DESTDIR)$(LIBEXECDIR),$(HELPER) $(PROXY) $(BAZEL_LINK))
	$(call remove,$(DESTDIR)$(LIBDIR),$(SHARED) $(SHARED_SONAME) $(SHARED_FILE))
	$(call remove,$(DESTDIR)$(LIBDIR),$(STATIC))
	$(call remove,$(DESTDIR)$(INCLUDEDIR),$(HEADERS))
	$(call remove,$(DESTDIR)$(PKGCONFIGDIR),libsbx.pc)
	$(foreach page,$(MAN_PAGES), \
		$(call remove,$(call man_folder,$(page)),$(page) $(call man_links,$(page))))

TOP_LEVEL := Makefile README.md COPYING .ci .clang-format .clang-tidy .gitignore \
	include lib examples man pkgconfig tests
# With the files that git does not track yet, since the build uses those too.
SOURCES = $(sort $(wildcard $(shell test -e .git && \
	git ls-files --cached --others --exclude-standard $(TOP_LEVEL) 2>/dev/null || \
	find $(TOP_LEVEL) ! -type d)))
C_SOURCES = $(filter %.c %.h,$(SOURCES))
SHELL_SOURCES = $(shell awk 'FNR == 1 && /^.!.*[ \/](ba)?sh/ { print FILENAME }' $(SOURCES))
TARBALL := $(BUILD)/libsbx-$(VERSION).tar.gz

dist:
	@mkdir -p $(BUILD)
	@tar -czf $(TARBALL) --numeric-owner $(TAR_FLAGS) $(SOURCES)
	@echo $(TARBALL)

TIDY_SOURCES = $(call for_platform,$(filter %.c,$(C_SOURCES)))

# $(call tidy,CHECKS), on top of those in .clang-tidy
tidy = printf '%s\n' $(TIDY_SOURCES) | xargs -P $(CORES) -I {} $(CLANG_TIDY) --quiet \
	--checks='$(1)' {} -- $(LIB_CFLAGS) $(TEST_CFLAGS) -fno-caret-diagnostics

lint analyze: $(addprefix $(BUILD)/gen/,version.h paths.h) $(GENERATED)

lint:
	@echo clang-format; $(CLANG_FORMAT) --dry-run --Werror $(C_SOURCES)
	@echo shellcheck; shellcheck --external-sources $(SHELL_SOURCES)
	@echo mandoc; mandoc -Tlint -Wwarning $(MAN_PAGES)
	@echo clang-tidy; $(call tidy,-clang-analyzer-*)

# The analyzer follows each path through a function, and takes ten times as long as the rest.
analyze:
	@echo clang-analyzer; $(call tidy,)

# Compiles and links for macOS on Linux. Nothing is run.
cross-macos:
	+@BUILD='$(BUILD)' MAKE='$(MAKE)' CLANG_TIDY='$(CLANG_TIDY)' .ci/cross-macos

format:
	@$(CLANG_FORMAT) -i $(C_SOURCES)

clean:
	rm -rf $(BUILD)

-include examples/examples.mk tests/tests.mk $(wildcard tests/*/*.mk)
-include $(patsubst %.o,%.d,$(MODULE_OBJECTS) $(API_OBJECTS) $(HELPER_OBJECTS) $(CLI_OBJECTS) \
	$(PROXY_OBJECTS)) $(CALL_TABLES:.i=.d)

endif # deps
