# `make sanitize`: the tests under ASan, LeakSanitizer and UBSan, in a build folder of their own.
#
# Traced programs inherit cua's environment, so the sanitizers' options are linked in, not exported.
# The runtimes are static because a shared ASan refuses to start behind a test's LD_PRELOAD.
# The guest links libc alone, so it gets only UBSan's traps.

SANITIZE_BUILD := $(BUILD)/sanitize
SANITIZE_FLAGS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer \
                  -static-libasan -static-libubsan

.PHONY: sanitize
sanitize:
	@rm -rf $(SANITIZE_BUILD)/findings && mkdir -p $(SANITIZE_BUILD)/findings
	@CUA_SANITIZED=1 $(MAKE) --no-print-directory test BUILD=$(SANITIZE_BUILD) CC=gcc \
	    HOST_SANITIZE="$(SANITIZE_FLAGS)" \
	    GUEST_SANITIZE="-fsanitize=undefined -fsanitize-undefined-trap-on-error"; \
	status=$$?; ! grep -r '' $(SANITIZE_BUILD)/findings && exit $$status

ifdef CUA_SANITIZED
SANITIZE_OPTIONS := $(call objects,tests/sanitize/options.c)
$(SANITIZE_OPTIONS): CPPFLAGS += -DFINDINGS='"$(abspath $(BUILD))/findings"'
$(BUILD)/bin/cua $(BUILD)/bin/cua-lt: $(SANITIZE_OPTIONS)
endif
