# Needs glibc on x86-64, leave to trace a child, and a build without sanitizers.
FAULTS := $(BUILD)/tests/faults
FAULT_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/faults/test_*.c))
FAULT_OBJECTS := $(filter-out %/trespasser.o,$(call objects,tests/faults/*.c))
FAULT_ALLOCATOR := $(filter %/allocator.o,$(FAULT_OBJECTS))
FAULT_SUPPORT := $(filter-out $(BUILD)/obj/tests/faults/test_%,$(FAULT_OBJECTS)) \
	$(call objects,lib/supervisor/cgroup_path.c lib/util/*.c)

.PHONY: test-faults fault-programs

test-faults: fault-programs
	BUILD='$(BUILD)' tests/faults/run $(FAULT_PROGRAMS)

fault-programs: all $(FAULT_PROGRAMS) \
	$(addprefix $(FAULTS)/,trespasser sbx-helper sbx-proxy other-release)

$(FAULT_OBJECTS): $(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) -Ilib $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(FAULT_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(FAULT_SUPPORT) $(TEST_SUPPORT_OBJECTS) $(SHARED)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) -L$(BUILD)/lib -lsbx \
		$(call libs,check jansson libseccomp) -pthread -Wl,-rpath,'$(ORIGIN)/../../lib'

$(FAULTS)/trespasser: tests/faults/trespasser.c tests/faults/trespasser.h
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $(HELPER_LDFLAGS) -o $@ $<

$(FAULTS)/sbx-helper: $(HELPER_OBJECTS) $(FAULT_ALLOCATOR) $(MODULE_ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(HELPER_LIBS)

$(FAULTS)/sbx-proxy: $(PROXY_OBJECTS) $(FAULT_ALLOCATOR) $(MODULE_ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LLHTTP_LIBS) -pthread

$(FAULTS)/other-release: $(wildcard lib/helper/*.c) $(MODULE_ARCHIVE)
	@mkdir -p $(@D) $(BUILD)/gen/other
	printf '#define VERSION "%s"\n' $(VERSION)-other >$(BUILD)/gen/other/version.h
	$(CC) -I$(BUILD)/gen/other $(LIB_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ \
		$^ $(HELPER_LIBS)

-include $(FAULT_OBJECTS:.o=.d)
