EXAMPLES := $(patsubst %.c,$(BUILD)/%,$(wildcard examples/*.c))

.PHONY: examples demo

examples: all $(EXAMPLES)

demo: all $(BUILD)/examples/demo
	@$(BUILD)/examples/demo

$(BUILD)/examples/%: examples/%.c $(wildcard examples/*.h) $(HEADERS) $(SHARED)
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $< $(LINK_IN_PLACE) -pthread
