# `make install` honours DESTDIR and PREFIX. It starts nothing, and keeps an existing fm.xml.

PREFIX ?= /usr/local
UNIT_DIR ?= $(PREFIX)/lib/systemd/system
SYSUSERS_DIR ?= $(PREFIX)/lib/sysusers.d
CONFIG_FILE := $(DESTDIR)/etc/fm/fm.xml

.PHONY: install uninstall

install: $(PROGRAMS) install-sim
	install -D -m 755 $(BUILD)/bin/fm $(DESTDIR)$(PREFIX)/sbin/fm
	install -D -m 755 $(BUILD)/bin/fmctl $(DESTDIR)$(PREFIX)/bin/fmctl
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/fm etc/fm.xsd etc/fm.xml
	for page in README.md CHANGELOG.md docs/*.md docs/*/*.md docs/*/*.png; do \
	    install -D -m 644 $$page $(DESTDIR)$(PREFIX)/share/doc/fm/$$page || exit; done
	test -e $(CONFIG_FILE) || install -D -m 644 etc/fm.xml $(CONFIG_FILE)
	install -D -m 644 systemd/fm.sysusers $(DESTDIR)$(SYSUSERS_DIR)/fm.conf
	install -D -m 644 -t $(DESTDIR)$(UNIT_DIR) systemd/fm.service systemd/fm@.service
	sed -i 's|/usr/local/|$(PREFIX)/|' $(DESTDIR)$(UNIT_DIR)/fm.service $(DESTDIR)$(UNIT_DIR)/fm@.service
ifeq ($(DESTDIR),)
	if command -v systemd-sysusers > /dev/null; then systemd-sysusers $(SYSUSERS_DIR)/fm.conf; fi
	if test -d /run/systemd/system; then systemctl daemon-reload; fi
endif

# Leaves the config, the stored state and the group.
uninstall:
ifeq ($(DESTDIR),)
	@if test -d /run/systemd/system && systemctl is-active --quiet fm.service 'fm@*.service'; then \
	    echo "fm is running. Stop and disable it first." >&2; exit 1; fi
endif
	rm -f $(addprefix $(DESTDIR)$(PREFIX)/,sbin/fm bin/fmctl bin/fmsim)
	rm -rf $(addprefix $(DESTDIR)$(PREFIX)/,lib/fm share/fm share/doc/fm)
	rm -f $(addprefix $(DESTDIR)$(PREFIX)/share/bash-completion/completions/,fm fmctl fmsim)
	rm -f $(addprefix $(DESTDIR)$(PREFIX)/share/man/man?/,$(notdir $(MAN_PAGES)))
	rm -f $(DESTDIR)$(SYSUSERS_DIR)/fm.conf $(addprefix $(DESTDIR)$(UNIT_DIR)/,fm.service fm@.service)
ifeq ($(DESTDIR),)
	if test -d /run/systemd/system; then systemctl daemon-reload; fi
endif
