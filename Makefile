VERSION := 0.1.0
SOVERSION := 1

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
LIBEXECDIR ?= $(PREFIX)/libexec
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
# A static helper starts faster. Empty this where there is no static C library, or for sanitizers.
HELPER_LDFLAGS ?= -static

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
BASE_CFLAGS = -std=c11 -D_GNU_SOURCE -Iinclude $(WARNINGS)
# Expanded on use, so that `make deps` can install them earlier in the same run.
libs = $(shell $(PKG_CONFIG) --libs $(1))
LIB_CFLAGS = $(BASE_CFLAGS) -Ilib -I$(BUILD)/gen -fPIC -fvisibility=hidden \
	-fstack-protector-strong -ffunction-sections -fdata-sections \
	$(shell $(PKG_CONFIG) --cflags yaml-0.1 jansson)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))
COMMON_OBJECTS := $(call objects,lib/util/*.c lib/plan/*.c lib/denial/*.c)
LIB_OBJECTS := $(COMMON_OBJECTS) $(call objects,lib/policy/*.c lib/backend/*.c lib/core/*.c)
HELPER_OBJECTS := $(COMMON_OBJECTS) $(call objects,lib/helper/*.c lib/helper/linux/*.c)
CLI_OBJECTS := $(call objects,lib/cli/*.c)
FILTERGEN_OBJECTS := $(call objects,lib/helper/linux/filtergen/*.c lib/helper/linux/calls.c)

# The build folder is laid out like a prefix, so that its programs run in place.
SHARED := $(BUILD)/lib/libsbx.so
STATIC := $(BUILD)/lib/libsbx.a
HELPER := $(BUILD)/libexec/sbx-helper
CLI := $(BUILD)/bin/sbx

.PHONY: all clean FORCE
.DELETE_ON_ERROR:

all: $(SHARED) $(STATIC) $(HELPER) $(CLI)

relative = $(shell realpath -ms --relative-to='$(1)' '$(2)')

# Rewritten only when it differs, so that a new PREFIX rebuilds just what depends on it.
$(BUILD)/gen/paths.h: FORCE
	@mkdir -p $(@D)
	@printf '#define %s "%s"\n' HELPER_INSTALLED '$(LIBEXECDIR)/sbx-helper' \
		HELPER_FROM_LIBDIR '$(call relative,$(LIBDIR),$(LIBEXECDIR))/sbx-helper' >$@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@

$(BUILD)/gen/version.h: Makefile
	@mkdir -p $(@D)
	printf '#define VERSION "%s"\n' $(VERSION) >$@

$(BUILD)/gen/filtergen: $(FILTERGEN_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(call libs,libseccomp)

$(BUILD)/gen/filters.h: $(BUILD)/gen/filtergen
	$< >$@

$(BUILD)/obj/lib/core/locate.o: $(BUILD)/gen/paths.h
$(BUILD)/obj/lib/helper/linux/seccomp.o: $(BUILD)/gen/filters.h

$(BUILD)/obj/lib/%.o: lib/%.c | $(BUILD)/gen/version.h
	@mkdir -p $(@D)
	$(CC) $(LIB_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(SHARED).$(VERSION): $(LIB_OBJECTS) lib/libsbx.map
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,libsbx.so.$(SOVERSION) -Wl,--gc-sections \
		-Wl,--version-script=lib/libsbx.map -o $@ $(LIB_OBJECTS) $(call libs,yaml-0.1 jansson)

$(SHARED): $(SHARED).$(VERSION)
	ln -sf $(<F) $@.$(SOVERSION)
	ln -sf $(@F).$(SOVERSION) $@

# One object with only sbx_* global, so that internal names cannot clash with the host's.
$(STATIC): $(LIB_OBJECTS)
	@mkdir -p $(@D)
	$(CC) -r -nostdlib -o $(BUILD)/obj/libsbx.o $^
	objcopy --localize-hidden $(BUILD)/obj/libsbx.o
	rm -f $@ && $(AR) rcs $@ $(BUILD)/obj/libsbx.o

$(HELPER): $(HELPER_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $(HELPER_LDFLAGS) -Wl,--gc-sections -o $@ $^ \
		$(call libs,libcap jansson)

$(CLI): $(CLI_OBJECTS) $(SHARED) $(BUILD)/gen/paths.h
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(CLI_OBJECTS) -L$(BUILD)/lib -lsbx $(call libs,jansson) \
		-Wl,-rpath,'$$ORIGIN/$(call relative,$(BINDIR),$(LIBDIR)):$$ORIGIN/../lib'

clean:
	rm -rf $(BUILD)

-include $(wildcard tests/tests.mk tests/bench/bench.mk)
-include $(patsubst %.o,%.d,$(LIB_OBJECTS) $(HELPER_OBJECTS) $(CLI_OBJECTS) $(FILTERGEN_OBJECTS))
