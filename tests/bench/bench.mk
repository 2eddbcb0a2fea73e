# Every C file here but the harness is a benchmark.
BENCH_HARNESS := tests/bench/harness.c
BENCH_PROGRAMS := $(patsubst tests/%.c,$(BUILD)/%, \
	$(filter-out $(BENCH_HARNESS),$(wildcard tests/bench/*.c)))
BENCH_HOST := $(BUILD)/bench/hosts/c
BENCHMARKS ?= $(notdir $(BENCH_PROGRAMS)) snippets

.PHONY: bench bench-programs

bench-programs: all $(BENCH_PROGRAMS) $(BENCH_HOST)

bench: bench-programs
	@tests/bench/run $(BUILD) $(BENCHMARKS)

$(BUILD)/bench/%: tests/bench/%.c $(BENCH_HARNESS) tests/bench/harness.h $(HEADERS) $(SHARED)
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^) \
		$(LINK_IN_PLACE) -pthread
