# The page is compiled into fm, so that it cannot be missing or out of step.

PAGE_FILES := $(sort $(wildcard web/page/*))

$(BUILD)/page.c: tools/embed web/page $(PAGE_FILES)
	@mkdir -p $(@D)
	tools/embed $(PAGE_FILES) > $@

$(BUILD)/obj/page.o: $(BUILD)/page.c daemon/http/http.h
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -c -o $@ $<

$(FM_LIB): $(BUILD)/obj/page.o

.PHONY: lint-page prometheus

# One copy serves every BUILD.
test: prometheus
prometheus:
	@if command -v dpkg > /dev/null; then tools/unpack build/prometheus prometheus; fi

lint: lint-page

# A Node.js that is not Debian's does not look for Debian's modules by itself.
lint-page:
	@tools/install-packages lint
	tsc -p web
	NODE_PATH=/usr/share/nodejs eslint --format unix web/page
