.PHONY: test-abi abi-baseline

test-abi: $(SHARED)
	tests/abi/compare $(SHARED)

abi-baseline: $(SHARED)
	tests/abi/compare --record $(SHARED)
