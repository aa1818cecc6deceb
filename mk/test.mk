# The demo and the tests: cmocka programs in tests/unit, bats files in tests/commands.
# `make test ONLY="text view"` runs tests/unit/text_test.c and tests/commands/view.bats alone.

UNIT_SOURCES := $(wildcard tests/unit/*_test.c)
UNIT_HELPERS := $(call objects,$(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c)))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(sort $(UNIT_SOURCES)))
ALL_TESTS := $(UNIT_TESTS) $(sort $(wildcard tests/commands/*.bats))
CHOSEN_TESTS := $(filter $(if $(ONLY),$(foreach name,$(ONLY),%/$(name)_test %/$(name).bats),%),$(ALL_TESTS))

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(UNIT_HELPERS) $(ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(HOST_LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

.PHONY: demo test test-programs test-commands
demo:
	@scripts/need-packages.sh build demo
	@$(MAKE) $(SUBMAKE_FLAGS) all
	@$(WITH_CUA) scripts/demo.sh $(BUILD)/demo

test:
	@scripts/need-packages.sh build demo test
	@$(MAKE) $(SUBMAKE_FLAGS) test-programs test-commands
	@CUA_BUILD="$(abspath $(BUILD))" tests/run.sh $(CHOSEN_TESTS)

test-programs: $(filter $(UNIT_TESTS),$(CHOSEN_TESTS))

# What the bats files need. Other files of mk/ add to it.
test-commands: all

-include $(wildcard $(BUILD)/obj/tests/unit/*.d)
