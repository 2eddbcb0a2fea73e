.PHONY: test-suites

test-suites: all
	BUILD='$(BUILD)' tests/suites/run
