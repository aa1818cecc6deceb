# `make bench`: cua beside its peers. ONLY="calls run" picks areas, and ROUNDS=1 caps the repeats.

.PHONY: bench
bench:
	@scripts/need-packages.sh build demo bench
	@$(MAKE) $(SUBMAKE_FLAGS) all $(if $(filter view,$(or $(ONLY),view)),web-deps $(BUILD)/tests/make_trace)
	@$(WITH_CUA) PYTHONPATH=scripts python3 -B -m bench --build $(BUILD) $(ROUNDS:%=--rounds %) $(ONLY)
