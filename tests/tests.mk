# Everything that the tests need at run time is put under $(BUILD), so that tests/run can stage it.
TEST_SOURCES := $(filter-out tests/faults/%, \
	$(wildcard tests/*/test_*.c tests/*/*/test_*.c tests/*/*/*/test_*.c))
# macOS runs the tests of the guarantees, of its own back end, and of reading a policy. Any other
# may take seccomp, /proc and GNU tools for granted.
ifeq ($(PLATFORM),darwin)
TEST_SOURCES := $(filter tests/guarantees/% tests/backend/seatbelt/% tests/policy/test_policy_% \
	%/test_names.c,$(TEST_SOURCES))
endif
# All programs go in one folder, from which they find the rest of the build.
test_program = $(patsubst %.c,$(BUILD)/tests/bin/%,$(notdir $(1)))
TEST_PROGRAMS := $(call test_program,$(TEST_SOURCES))
TEST_WORKLOADS := $(addprefix $(BUILD)/,$(wildcard tests/workloads/*.sh))
TEST_PROBE := $(BUILD)/tests/probe
TEST_BAZEL := $(BUILD)/tests/bazel/found
TEST_EXAMPLES := $(addprefix $(BUILD)/tests/,worker services)
TEST_OBJECTS := $(call objects,$(TEST_SOURCES))
TEST_SUPPORT_OBJECTS := $(call objects,tests/support/*.c lib/util/sha256.c)
TEST_CFLAGS = $(BASE_CFLAGS) -Itests -I$(BUILD)/gen $(shell $(PKG_CONFIG) --cflags check jansson)

tests_named = $(filter $(addprefix $(BUILD)/tests/bin/test_,$(1)),$(TEST_PROGRAMS))
CONFORMANCE_TESTS := $(call tests_named,guarantee_% path_% broker_%)

# TESTS picks by folder or by name, as in TESTS='policy backend/linux hook_%'.
TESTS :=
tests_in = $(call test_program,$(filter $(addprefix tests/,$(addsuffix /%,$(1))),$(TEST_SOURCES)))
tests_picked = $(or $(call tests_in,$(1)),$(call tests_named,$(1)),$(error no test matches $(1)))
PICKED_PROGRAMS := $(or $(sort $(foreach word,$(TESTS),$(call tests_picked,$(word)))),$(TEST_PROGRAMS))
PICKED_SCRIPTS = $(if $(TESTS),,$(wildcard tests/*.sh tests/backend/*.sh) \
	$(addprefix tests/bindings/,$(BINDINGS)))
HOST_TESTS := $(filter $(PICKED_PROGRAMS),$(CONFORMANCE_TESTS) $(call tests_named,workloads work_%))

SANITIZER_CFLAGS := -O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined \
	-fno-sanitize-recover=all

.PHONY: test test-all test-sanitized test-warnings test-hosts test-kernels test-programs \
	test-tools

test: all $(PICKED_PROGRAMS)
	BUILD='$(BUILD)' CC='$(CC)' SBX_TEST_STRIDE=$${SBX_TEST_STRIDE:-4} \
		tests/run $(PICKED_PROGRAMS) $(PICKED_SCRIPTS)

test-all: test-programs
	+exec env BUILD='$(BUILD)' MAKE='$(MAKE)' tests/all $(CONFORMANCE_TESTS)

# The rounds of a table take much the same way through the code, so a sample of them is enough.
# A sanitizer makes each several times as slow.
test-sanitized:
	+SBX_TEST_STRIDE=$${SBX_TEST_STRIDE:-8} SBX_TEST_ENGINES=$${SBX_TEST_ENGINES-docker:48} \
		CK_TIMEOUT_MULTIPLIER=3 \
		$(MAKE) --no-print-directory test BUILD='$(BUILD)/sanitized' CC=gcc BINDINGS= \
		CFLAGS='$(SANITIZER_CFLAGS)'

test-warnings:
	+for compiler in gcc clang; do \
		$(MAKE) --no-print-directory all test-programs examples bench-programs WERROR=1 \
			BUILD='$(BUILD)'/$$compiler CC=$$compiler CFLAGS=-O2 \
			CPPFLAGS=-D_FORTIFY_SOURCE=2 || exit; \
	done

test-hosts: all $(HOST_TESTS)
	BUILD='$(BUILD)' tests/hosts $(HOST_TESTS)

# The other goals skip the tools that only this one installs.
test-tools: all $(call tests_named,work_learn_tools)
	BUILD='$(BUILD)' SBX_TEST_HOSTS=$${SBX_TEST_HOSTS:-native abi6 abi4-off} \
		tests/hosts $(call tests_named,work_learn_tools)

# With exec, a signal to make reaches the script, which stops the guest.
test-kernels: test-programs
	exec env BUILD='$(BUILD)' tests/kernels $(CONFORMANCE_TESTS)

test-programs: all $(TEST_PROGRAMS) $(TEST_PROBE) $(TEST_WORKLOADS)

$(filter $(BUILD)/obj/tests/%,$(TEST_OBJECTS) $(TEST_SUPPORT_OBJECTS)): \
		$(BUILD)/obj/%.o: %.c | $(LISTS)
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(foreach source,$(TEST_SOURCES),$(eval $(call test_program,$(source)): $(call objects,$(source))))
$(TEST_PROGRAMS): $(TEST_SUPPORT_OBJECTS) $(SHARED) \
		| $(HELPER) $(PROXY) $(CLI) $(BAZEL_LINK) $(TEST_PROBE) $(TEST_WORKLOADS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) -L$(BUILD)/lib -lsbx \
		$(call libs,check jansson) -pthread -Wl,-rpath,'$(ORIGIN)/../../lib'

# The library does not export what these test.
$(BUILD)/tests/bin/test_hosts_addresses: $(BUILD)/obj/lib/access/hosts.o
$(BUILD)/tests/bin/test_seatbelt_live: $(MODULE_ARCHIVE)
$(call objects,tests/backend/seatbelt/test_seatbelt_live.c): TEST_CFLAGS += -Ilib

# A sanitizer's own system calls would be mistaken for the probe's.
$(TEST_PROBE): $(wildcard tests/support/probe/*.[ch]) tests/support/portable.h tests/support/sysv.h
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(filter-out -fsanitize%,$(CFLAGS) $(LDFLAGS)) \
		-o $@ $(filter %.c,$^) -pthread

# What tests/bazel says: the path of Bazel's linux-sandbox, or why there is none.
$(TEST_BAZEL): FORCE
	@mkdir -p $(@D)
	@tests/bazel '$(BUILD)' >$@ || [ $$? -eq 77 ]

$(call tests_named,linux_sandbox): | $(TEST_BAZEL)

$(call tests_named,worker): | $(BUILD)/tests/worker
$(call tests_named,work_services): | $(BUILD)/tests/services
$(TEST_EXAMPLES): $(BUILD)/tests/%: $(BUILD)/examples/%
	@mkdir -p $(@D)
	$(INSTALL) $< $@

$(TEST_WORKLOADS): $(BUILD)/%: %
	@mkdir -p $(@D)
	$(INSTALL) $< $@

-include $(patsubst %.o,%.d,$(TEST_OBJECTS) $(TEST_SUPPORT_OBJECTS))
