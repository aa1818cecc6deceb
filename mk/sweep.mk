# The sweep: plans every exported function of every installed library, and checks each plan against
# a second decoder. SWEEP_FILES narrows it; SWEEP_FLAGS=-v names each function that got no jump.

SWEEP_OBJECTS := $(call objects,$(wildcard tests/sweep/*.c))
SWEEP_FILES ?= $$(find /usr/lib /usr/lib64 /usr/local/lib -type f -regex '.*\.so\(\.[0-9.]*\)?' | sort)

$(BUILD)/tests/sweep: $(SWEEP_OBJECTS) $(ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(HOST_LDFLAGS) -o $@ $^ $(LIBS) -lcapstone

.PHONY: sweep
sweep: $(BUILD)/tests/sweep
	@$< $(SWEEP_FLAGS) $(SWEEP_FILES)

-include $(SWEEP_OBJECTS:.o=.d)
