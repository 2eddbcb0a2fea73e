# The targets link the product's own objects, built again with sanitizers and coverage.
FUZZ := $(BUILD)/fuzz
FUZZ_CC ?= clang
# Quick to build, for the replay. A long search gains from -O1.
FUZZ_CFLAGS ?= -O0 -gline-tables-only
FUZZ_SECONDS ?= 600
FUZZ_KEPT_BYTES ?= 50000
FUZZ_TARGETS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_PROGRAMS := $(addprefix $(FUZZ)/,$(FUZZ_TARGETS))
FUZZ_SANITIZE := -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all

fuzz_objects = $(patsubst $(BUILD)/%,$(FUZZ)/%,$(1))
FUZZ_PRODUCT := $(call fuzz_objects,$(LIB_OBJECTS) $(LLHTTP_OBJECTS) $(call objects, \
	$(addprefix lib/proxy/,answer.c echo.c exchange.c parser.c request.c) \
	$(addprefix lib/cli/,audit/*.c conversation/*.c hook/*.c linux_sandbox/*.c \
		options.c output.c text.c)))
FUZZ_SHARED := $(call fuzz_objects,$(call objects,$(addprefix tests/fuzz/,exits.c fence.c fuzz.c \
	sandbox.c scratch.c)))

.PHONY: fuzz test-fuzz fuzz-corpus

fuzz: $(FUZZ_PROGRAMS)
	@tests/fuzz/run fuzz $(FUZZ_SECONDS) $^

test-fuzz: $(FUZZ_PROGRAMS)
	@tests/fuzz/run replay $^

fuzz-corpus: $(FUZZ_PROGRAMS)
	@tests/fuzz/run keep $(FUZZ_KEPT_BYTES) $^

$(FUZZ)/obj/lib/api/locate.o: $(BUILD)/gen/paths.h

# What they cover would only add inputs to the corpus.
$(FUZZ_SHARED): FUZZ_SANITIZE := $(FUZZ_SANITIZE) -fno-sanitize=fuzzer,fuzzer-no-link

$(FUZZ)/obj/%.o: %.c | $(BUILD)/gen/version.h
	@mkdir -p $(@D)
	$(FUZZ_CC) $(LIB_CFLAGS) $(FUZZ_CFLAGS) $(FUZZ_SANITIZE) -MMD -MP -c -o $@ $<

$(FUZZ)/obj/llhttp/%.o: /usr/share/llhttp/%.c
	@mkdir -p $(@D)
	$(FUZZ_CC) $(LIB_CFLAGS) $(FUZZ_CFLAGS) $(FUZZ_SANITIZE) -w -c -o $@ $<

# Where there is a fenced_NAME, the product calls that in place of NAME. libFuzzer does not.
$(FUZZ)/product.a: $(FUZZ_PRODUCT) $(FUZZ_SHARED)
	nm $(FUZZ_SHARED) | sed -n 's/.* T fenced_\(.*\)/\1 fenced_\1/p' >$(FUZZ)/fenced
	grep -q . $(FUZZ)/fenced
	rm -f $@ && $(AR) qcs $@ $(FUZZ_PRODUCT)
	$(OBJCOPY) --redefine-syms=$(FUZZ)/fenced $@

$(FUZZ_PROGRAMS): $(FUZZ)/%: $(FUZZ)/obj/tests/fuzz/fuzz_%.o $(FUZZ_SHARED) $(FUZZ)/product.a
	$(FUZZ_CC) $(FUZZ_SANITIZE) -o $@ $^ $(call libs,yaml-0.1 jansson) $(LLHTTP_LIBS)

-include $(FUZZ_PRODUCT:.o=.d) $(wildcard $(FUZZ)/obj/tests/fuzz/*.d)
