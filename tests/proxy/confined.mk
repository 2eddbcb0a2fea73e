# The library does not export what this tests.
$(BUILD)/tests/bin/test_proxy_confined: $(MODULE_ARCHIVE)
$(call objects,tests/proxy/test_proxy_confined.c): TEST_CFLAGS += -Ilib
