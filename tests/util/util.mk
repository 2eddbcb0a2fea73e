# The library does not export what this one tests.
$(BUILD)/tests/bin/test_redact: $(call objects,lib/util/*.c)
$(BUILD)/obj/tests/util/test_redact.o: TEST_CFLAGS += -Ilib
