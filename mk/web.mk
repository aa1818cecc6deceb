# The page of `cua view`: embedding it needs only the assembler; testing and linting it need node.

WEB_PAGE := $(wildcard analyzer/web/page/*)
WEB_TOOLS := tests/web/node_modules/.bin
WEB_SCRIPTS := $(filter %.js,$(WEB_PAGE)) $(wildcard tests/web/*.js tests/consumers/*.js)

$(BUILD)/obj/analyzer/web/page.o: $(WEB_PAGE)

# Writes traces whose every figure is known, of any size.
$(BUILD)/tests/make_trace: $(BUILD)/obj/tests/web/make_trace.o $(ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(HOST_LDFLAGS) -o $@ $^ $(LIBS)

.PHONY: web-deps lint-web format-web
web-deps: tests/web/node_modules/.package-lock.json
tests/web/node_modules/.package-lock.json: tests/web/package.json tests/web/package-lock.json
	npm ci --prefix tests/web --ignore-scripts --no-audit --no-fund

test-commands: web-deps $(BUILD)/tests/make_trace

WEB_PRETTIER = $(WEB_TOOLS)/prettier --print-width 100 --tab-width 4 --log-level warn \
               $(sort $(WEB_PAGE) $(WEB_SCRIPTS))

lint-web: web-deps
	$(WEB_TOOLS)/eslint --config tests/web/eslint.config.js $(WEB_SCRIPTS)
	$(WEB_TOOLS)/tsc --project tests/web/tsconfig.json
	$(WEB_PRETTIER) --check

format-web: web-deps
	$(WEB_PRETTIER) --write

-include $(wildcard $(BUILD)/obj/tests/web/*.d)
