# `make install` and `make uninstall`, under DESTDIR and PREFIX, and `make deb`.
# No path is compiled in, so the installed tree can be moved.

PREFIX ?= /usr/local
DOCUMENTS := README.md CHANGELOG.md LICENSE $(wildcard docs/*.* docs/schemas/*)
PROGRAMS := bin/cua bin/cua-lt lib/cua/signal-witness
BUILT_DATA = $(GUESTS) $(SHARED_FILES)

# Through the environment, so that any character may be in the path.
install uninstall: export INSTALL_ROOT = $(DESTDIR)$(PREFIX)

.PHONY: install uninstall deb
install: all
	@set -e; umask 022; \
	for file in $(PROGRAMS); do install -D -m 755 $(BUILD)/$$file "$$INSTALL_ROOT/$$file"; done; \
	for file in $(BUILT_DATA); do install -D -m 644 $(BUILD)/$$file "$$INSTALL_ROOT/$$file"; done; \
	for file in $(DOCUMENTS); do install -D -m 644 $$file "$$INSTALL_ROOT/share/doc/cua/$$file"; done
	@echo "Installed cua in $$INSTALL_ROOT"

uninstall:
	@set -e; cd "$$INSTALL_ROOT/"; \
	rm -f $(PROGRAMS) $(BUILT_DATA) $(DOCUMENTS:%=share/doc/cua/%); \
	for folder in lib/cua share/doc/cua; do [ ! -d $$folder ] || find $$folder -type d -empty -delete; done
	@echo "Removed cua from $$INSTALL_ROOT"

deb:
	@scripts/need-packages.sh build deb
	@rm -rf $(BUILD)/deb/debian
	@$(WITH_DEBIAN_FLAGS) $(MAKE) $(SUBMAKE_FLAGS) install BUILD=$(BUILD)/deb PREFIX=/usr \
	    DESTDIR=$(BUILD)/deb/debian/cua
	@scripts/make-deb.sh $(BUILD)/deb $(VERSION) $(BUILD)
