# Man pages, completion and the files for monitoring.

MAN_PAGES := $(patsubst man/%.md,$(BUILD)/man/%,$(wildcard man/*.md))

.PHONY: man install-extras

# Part of `make`, so that `sudo make install` leaves nothing of root's in the build folder.
all: man
man: $(MAN_PAGES)

$(BUILD)/man/%: man/%.md man/make-page man/to-roff.awk $(PROGRAMS) $(wildcard docs/reference/*.md)
	@mkdir -p $(@D)
	man/make-page $* $(BUILD)/bin $(VERSION) > $@

install: install-extras

install-extras: SHARE = $(DESTDIR)$(PREFIX)/share
install-extras: man
	for page in $(notdir $(MAN_PAGES)); do \
	    install -D -m 644 -t $(SHARE)/man/man$${page##*.} $(BUILD)/man/$$page || exit; done
	install -D -m 644 completion/fmctl.bash $(SHARE)/bash-completion/completions/fmctl
	ln -sf fmctl $(SHARE)/bash-completion/completions/fm
	ln -sf fmctl $(SHARE)/bash-completion/completions/fmsim
	install -D -m 644 -t $(SHARE)/fm/monitoring monitoring/alerts.yml monitoring/dashboard.json
