# The tests: cmocka programs in tests/unit, bats files in tests/commands.

UNIT_SOURCES := $(wildcard tests/unit/*_test.c)
UNIT_HELPERS := $(call objects,$(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c)))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(UNIT_SOURCES))

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(UNIT_HELPERS) $(ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(HOST_LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

.PHONY: test test-units test-commands
test: test-units test-commands

test-units: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test; done

test-commands: all
	CUA_BUILD=$(abspath $(BUILD)) bats tests/commands

-include $(wildcard $(BUILD)/obj/tests/unit/*.d)
