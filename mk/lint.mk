# `make lint` runs every check below, each of which is also a target; `make format` fixes layout.

tree_files = $(sort $(shell find . -name node_modules -prune -o -name .git -prune -o -path './build*' -prune \
                                   -o -type f \( $(1) \) -printf '%P\n'))
C_FILES = $(call tree_files,-name '*.[ch]' -o -name '*.cc' -o -name '*.cpp')
PYTHON_FILES = $(call tree_files,-name '*.py')
SHELL_FILES = $(call tree_files,-name '*.sh' -o -name '*.bash' -o -name '*.bats' -o -path ./.ci/run \
                                -o -path './tests/cases/*' \( -name build -o -name wrap \))

# Workloads are left out: they crash, leak and race on purpose, and some are not built for glibc.
TIDY_SOURCES := $(filter-out tests/cases/% tests/workloads/% scripts/bench/%, \
                    $(filter %.c,$(call sources,format filters preload tracer analyzer cli tests scripts)))

CHECKS := lint-format lint-folders lint-shell lint-python lint-web lint-gcc lint-clang lint-hardened lint-tidy
.PHONY: lint format $(CHECKS) every-object

lint:
	@scripts/need-packages.sh build demo test lint
	@$(MAKE) $(SUBMAKE_FLAGS) --keep-going --output-sync $(CHECKS)
	@echo "Lint found nothing."

format: format-web
	@clang-format -i $(C_FILES)

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-folders:
	@scripts/check_folders.py

lint-shell:
	@shellcheck $(SHELL_FILES)

lint-python:
	@flake8 $(PYTHON_FILES)
	@mypy --strict --no-error-summary --cache-dir $(BUILD)/lint/mypy scripts

every-object: all $(call objects,$(TIDY_SOURCES))

lint-gcc lint-clang: lint-%:
	@$(MAKE) -s every-object BUILD=$(BUILD)/lint/$* CC=$* WERROR=-Werror

lint-hardened:
	@$(WITH_DEBIAN_FLAGS) $(MAKE) -s all BUILD=$(BUILD)/lint/hardened WERROR=-Werror

# A file is checked again when its object is rebuilt, which follows its headers.
lint-tidy: $(TIDY_SOURCES:%.c=$(BUILD)/lint/tidy/%.ok)
$(BUILD)/lint/tidy/%.ok: %.c $(BUILD)/obj/%.o .clang-tidy
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(object_flags)
	@touch $@

# For editors. Everything is built afresh, since bear sees only what is compiled.
.PHONY: compile_commands.json
compile_commands.json:
	bear -- $(MAKE) $(SUBMAKE_FLAGS) --always-make every-object
