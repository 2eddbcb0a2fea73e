.PHONY: cross-linux

MUSL_TESTS ?= $(call tests_named,libc guarantee_i386 guarantee_network guarantee_write)

cross-linux: $(GENERATED) $(MUSL_TESTS)
	+@BUILD='$(BUILD)' MAKE='$(MAKE)' .ci/cross-linux aarch64
	+@BUILD='$(BUILD)' MAKE='$(MAKE)' SBX_TEST_STRIDE=4 .ci/cross-linux musl $(MUSL_TESTS)

ifeq ($(PLATFORM) $(findstring x86_64,$(shell $(CC) -dumpmachine 2>/dev/null)),linux x86_64)
I386_PROGRAM := $(BUILD)/obj/tests/cross/i386
I386_TEST := $(BUILD)/obj/tests/integration/test_guarantee_i386.o

$(I386_TEST): $(I386_PROGRAM)-32 $(I386_PROGRAM)-64
$(I386_TEST): TEST_CFLAGS += -DI386_PROGRAM='"$(I386_PROGRAM)"'
# LTO would hide the names that its assembly defines.
$(I386_TEST): override CFLAGS += -fno-lto

$(I386_PROGRAM)-32 $(I386_PROGRAM)-64: $(I386_PROGRAM)-%: tests/cross/i386.c
	@mkdir -p $(@D)
	$(filter-out -fsanitize%,$(CC)) $(WARNINGS) -m$* -O1 -ffreestanding -fno-pie \
		-fno-stack-protector -nostdlib -static -o $@ $<
endif
