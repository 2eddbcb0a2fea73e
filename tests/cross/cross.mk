.PHONY: cross-linux

MUSL_TESTS ?= $(call tests_named,libc guarantee_i386 guarantee_network guarantee_write)

cross-linux: $(GENERATED) $(MUSL_TESTS)
	+@BUILD='$(BUILD)' MAKE='$(MAKE)' .ci/cross-linux aarch64
	+@BUILD='$(BUILD)' MAKE='$(MAKE)' SBX_TEST_STRIDE=4 .ci/cross-linux musl $(MUSL_TESTS)

ifeq ($(PLATFORM) $(findstring x86_64,$(shell $(CC) -dumpmachine 2>/dev/null)),linux x86_64)
I386_PROGRAM := $(BUILD)/obj/tests/cross/i386
I386_TEST := $(BUILD)/obj/tests/guarantees/test_guarantee_i386.o

$(I386_TEST): $(I386_PROGRAM)-32 $(I386_PROGRAM)-64
$(I386_TEST): TEST_CFLAGS += -DI386_PROGRAM='"$(I386_PROGRAM)"'
# LTO would hide the names that its assembly defines.
$(I386_TEST): override CFLAGS += -fno-lto

$(I386_PROGRAM)-32 $(I386_PROGRAM)-64: $(I386_PROGRAM)-%: tests/cross/i386.c
	@mkdir -p $(@D)
	$(filter-out -fsanitize%,$(CC)) $(WARNINGS) -m$* -O1 -ffreestanding -fno-pie \
		-fno-stack-protector -nostdlib -static -o $@ $<

# Without a 32-bit C library there is none, and its test says so. The kernel's headers serve both
# sizes, but only gcc-multilib links them in, and that conflicts with the cross compilers.
I386_CC = $(filter-out -fsanitize%,$(CC)) -m32 -idirafter /usr/include/x86_64-linux-gnu
I386_PROBE := $(BUILD)/tests/i386/probe

$(call tests_named,work_i386): | $(I386_PROBE) $(call tests_named,guarantee_% broker_% work_openat2)

$(I386_PROBE): $(wildcard tests/support/probe/*.[ch]) tests/support/portable.h tests/support/sysv.h
	@mkdir -p $(@D)
	if echo 'int main(void) { return 0; }' | $(I386_CC) -o /dev/null -x c - 2>/dev/null; then \
		$(I386_CC) $(BASE_CFLAGS) -O1 -o $@ $(filter %.c,$^) -pthread; fi
endif
