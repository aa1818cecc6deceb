# The man pages, the completions and docs/reference.md, written from the commands' own tables.

MANUAL := $(BUILD)/obj/manual
MANUAL_OBJECTS := $(call objects,$(wildcard scripts/manual/*.c))
MAN_PAGES := cua cua-lt $(shell sed -n 's/^X(\(.*\))$$/cua-\1/p' cli/commands.def)
SHARED_FILES := $(MAN_PAGES:%=share/man/man1/%.1) share/zsh/site-functions/_cua \
                share/bash-completion/completions/cua share/bash-completion/completions/cua-lt

all: $(SHARED_FILES:%=$(BUILD)/%)

$(MANUAL): $(MANUAL_OBJECTS) $(ARCHIVE)
	@$(CC) $(HOST_LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/share/man/man1/%.1: $(MANUAL)
	@mkdir -p $(@D)
	@$(MANUAL) $* >$@

$(BUILD)/share/zsh/site-functions/_cua: $(MANUAL)
	@mkdir -p $(@D)
	@$(MANUAL) zsh >$@

$(BUILD)/share/bash-completion/completions/%: scripts/manual/completion.bash $(MANUAL)
	@mkdir -p $(@D)
	@{ cat $< && $(MANUAL) bash; } >$@

.PHONY: reference
reference: $(MANUAL)
	$(MANUAL) reference >docs/reference.md

-include $(MANUAL_OBJECTS:.o=.d)
