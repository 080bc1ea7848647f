# `make` builds into build/bin and installs nothing. Other targets: docs/internals/development.md.

VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
JOBS ?= $(shell nproc)

LIBRARIES := libibumad libibverbs libxml-2.0 libcrypto libsystemd libevent_core \
             libevent_extra jansson sqlite3 libzstd
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
                                    -fno-omit-frame-pointer)

# Expanded when used, so that `make demo` can install the libraries first.
LIBRARY_INCLUDES = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(LIBRARIES)))
ALL_CPPFLAGS = -I. -D_GNU_SOURCE -DFM_VERSION='"$(VERSION)"' $(LIBRARY_INCLUDES) $(CPPFLAGS)
ALL_CFLAGS = -std=c11 -pthread $(WARNINGS) $(if $(WERROR),-Werror) $(SANITIZER_FLAGS) $(CFLAGS)
ALL_LDLIBS = -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) -lm $(LDLIBS)
LINK = $(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(ALL_LDLIBS)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out %/main.c,$(wildcard $(1:%=%/*.c))))
with_subfolders = $(1) $(1:%=%/*)

BASE_LIB := $(BUILD)/lib/libbase.a
FM_LIB := $(BUILD)/lib/libfm.a
PROGRAMS := $(BUILD)/bin/fm $(BUILD)/bin/fmctl

.PHONY: all libraries clean demo
.DELETE_ON_ERROR:
.SECONDARY:

all: libraries $(PROGRAMS)

libraries:
	@$(PKG_CONFIG) --exists --print-errors $(LIBRARIES) || \
	    { echo "Run tools/install-packages build first." >&2; false; }

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/lib/%.a:
	@mkdir -p $(@D)
	@rm -f $@
	$(AR) rcs $@ $^

$(BASE_LIB): $(call objects,$(call with_subfolders,cs fabric))
$(FM_LIB): $(call objects,$(call with_subfolders,policy config import ib opa mai route store sa sm \
                                                 health daemon cli))

$(BUILD)/bin/fm: $(BUILD)/obj/daemon/main.o $(FM_LIB) $(BASE_LIB)
	@mkdir -p $(@D)
	$(LINK)

$(BUILD)/bin/fmctl: $(BUILD)/obj/cli/main.o $(FM_LIB) $(BASE_LIB)
	@mkdir -p $(@D)
	$(LINK)

# Builds in a second make, which then sees the packages that were just installed.
demo:
	@tools/install-packages build
	@$(MAKE) -s -j$(JOBS) all
	@tools/demo $(BUILD)/bin

clean:
	rm -rf $(BUILD)

include sim/sim.mk
include systemd/install.mk
include debian/package.mk
include tests/tests.mk
include tests/kernel/kernel.mk
include tests/fuzz/fuzz.mk
include tools/lint.mk
include tools/schema.mk
include web/web.mk
include man/extras.mk
include slurm/slurm.mk
-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d $(BUILD)/obj/*/*/*/*.d)
