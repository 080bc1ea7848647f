# `make dist` packs the sources, and `make deb` builds the Debian package from that tarball.

RELEASE := fm-$(VERSION)
DIST := $(BUILD)/dist
# An unpacked tarball has no git to ask.
LIST_SOURCES = $(if $(wildcard .git),git ls-files -z, \
                    find . -path ./build -prune -o ! -type d -printf '%P\0' | LC_ALL=C sort -z)
RELEASE_TIME = $(shell sed -n '/^ -- /{s/.*>  //p;q}' debian/changelog)

.PHONY: dist deb

dist:
	@mkdir -p $(DIST)
	$(LIST_SOURCES) > $(BUILD)/sources.list
	tar --create --gzip --file $(DIST)/$(RELEASE).tar.gz \
	    --transform 's|^|$(RELEASE)/|S' --owner 0 --group 0 --numeric-owner --mode go=rX \
	    --mtime '$(RELEASE_TIME)' --null --files-from $(BUILD)/sources.list

# In an empty environment, so that the flags of this make do not replace Debian's.
deb: dist
	@tools/install-packages build package
	rm -rf $(DIST)/$(RELEASE) $(DIST)/fm*_*
	tar --extract --file $(DIST)/$(RELEASE).tar.gz --directory $(DIST)
	cd $(DIST)/$(RELEASE) && env -i PATH="$$PATH" DEB_BUILD_OPTIONS="$$DEB_BUILD_OPTIONS" \
	    dpkg-buildpackage --build=binary --no-sign --jobs=$(JOBS)
	rm -rf $(DIST)/$(RELEASE)
	@ls $(DIST)/fm_$(VERSION)_*.deb
