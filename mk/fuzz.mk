# `make fuzz`: runs each libFuzzer target of tests/fuzz for FUZZ_SECONDS; ONLY=plan picks one.
# Each corpus grows from run to run in build/fuzz/corpus, and inputs that fail land beside it.

FUZZ_SECONDS ?= 60
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_NAMES := $(or $(ONLY),$(patsubst tests/fuzz/%_fuzz.c,%,$(sort $(wildcard tests/fuzz/*_fuzz.c))))

$(BUILD)/%_fuzz: $(BUILD)/obj/tests/fuzz/%_fuzz.o $(ARCHIVE)
	$(CC) $(HOST_LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBS)

.PHONY: fuzz
fuzz:
	@scripts/need-packages.sh build demo fuzz
	@$(MAKE) $(SUBMAKE_FLAGS) all
	@$(MAKE) $(SUBMAKE_FLAGS) $(FUZZ_NAMES:%=$(FUZZ_BUILD)/%_fuzz) BUILD=$(FUZZ_BUILD) CC=clang \
	    HOST_SANITIZE="-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all"
	@$(WITH_CUA) tests/fuzz/make-seeds.sh $(FUZZ_BUILD)/corpus
	@set -e; cd $(FUZZ_BUILD); for name in $(FUZZ_NAMES); do \
	    echo "Fuzzing $$name for $(FUZZ_SECONDS) s"; mkdir -p corpus/$$name; \
	    ./$${name}_fuzz -max_total_time=$(FUZZ_SECONDS) -timeout=20 -verbosity=0 -print_funcs=0 \
	        -print_final_stats=1 -artifact_prefix=$$PWD/$$name- corpus/$$name; \
	done

-include $(wildcard $(BUILD)/obj/tests/fuzz/*.d)
