.PHONY: test-changes

# The tests of change sets at full size: many seeds, and a workspace of 100,000 files.
test-changes: export SBX_TEST_ROUNDS ?= 300
test-changes: export SBX_TEST_FILES ?= 100000
test-changes: export SBX_TEST_HOSTS ?= native abi6 abi4-off
test-changes: export CK_TIMEOUT_MULTIPLIER ?= 10
test-changes: all $(call tests_named,work_changes_property work_changes_wiped)
	BUILD='$(BUILD)' tests/hosts $(filter-out all,$^)
