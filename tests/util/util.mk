# The library does not export what this one tests.
$(BUILD)/tests/bin/test_redact: $(call objects,$(addprefix lib/util/,buf.c cleanup.c credential.c fd.c redact.c))
$(BUILD)/obj/tests/util/test_redact.o: TEST_CFLAGS += -Ilib
