SOAK := $(BUILD)/tests/soak/soak
SOAK_ACTOR := $(BUILD)/tests/soak/actor
SOAK_OBJECTS := $(call objects,$(filter-out %/actor.c,$(wildcard tests/soak/*.c)) \
	$(addprefix tests/support/,harness.c sandbox.c scratch.c) lib/util/sha256.c)
# The library's own objects go in, so the helper is the ordinary one.
SOAK_TSAN_OBJECTS := $(patsubst $(BUILD)/obj/%,$(BUILD)/obj/tsan/%, \
	$(sort $(SOAK_OBJECTS) $(LIB_OBJECTS)))
SOAK_TSAN_CFLAGS := -O0 -g1 -fsanitize=thread

.PHONY: soak test-soak

soak: $(SOAK)
	$(SOAK)

# Older releases of ThreadSanitizer cannot cope with all the addresses that a kernel may pick.
test-soak: export SOAK_COMMANDS ?= 200
test-soak: export SOAK_SANDBOXES ?= 12
test-soak: $(SOAK) $(SOAK)-tsan
	SOAK_RUNS=$(or $(SOAK_RUNS),800) $(SOAK)
	SOAK_RUNS=$(or $(SOAK_RUNS),400) TSAN_OPTIONS=halt_on_error=1 setarch -R $(SOAK)-tsan

$(filter $(BUILD)/obj/tests/soak/%,$(SOAK_OBJECTS)): $(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(SOAK_TSAN_OBJECTS): $(BUILD)/obj/tsan/%.o: %.c | $(BUILD)/gen/version.h $(BUILD)/gen/paths.h
	@mkdir -p $(@D)
	$(CC) $(if $(filter lib/%,$<),$(LIB_CFLAGS),$(TEST_CFLAGS)) $(SOAK_TSAN_CFLAGS) -MMD -MP -c -o $@ $<

$(SOAK): $(SOAK_OBJECTS) $(SHARED) | $(HELPER) $(SOAK_ACTOR)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(SOAK_OBJECTS) -L$(BUILD)/lib -lsbx \
		$(call libs,check jansson) -pthread -Wl,-rpath,'$(ORIGIN)/../../lib'

$(SOAK)-tsan.a: $(filter $(BUILD)/obj/tsan/lib/%,$(SOAK_TSAN_OBJECTS))
	@mkdir -p $(@D)
	rm -f $@ && $(AR) qcs $@ $^

$(SOAK)-tsan: $(filter $(BUILD)/obj/tsan/tests/%,$(SOAK_TSAN_OBJECTS)) $(SOAK)-tsan.a \
		| $(HELPER) $(SOAK_ACTOR)
	$(CC) $(SOAK_TSAN_CFLAGS) $(LDFLAGS) -o $@ $^ $(call libs,check yaml-0.1 jansson) -pthread

# Static where the helper is, since loading libraries would be much of a run.
$(SOAK_ACTOR): tests/soak/actor.c
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(filter-out -fsanitize%,$(CFLAGS) $(LDFLAGS)) \
		$(HELPER_LDFLAGS) -o $@ $<

-include $(patsubst %.o,%.d,$(SOAK_OBJECTS) $(SOAK_TSAN_OBJECTS))
