# `make test-kernel` tries the package under Debian's kernel and systemd. See docs/install.md.

# One copy serves every BUILD.
GUEST := build/guest
MODULE := $(BUILD)/module/fmwire.ko
BRIDGE := $(BUILD)/tests/bridge
KERNEL_MINUTES ?= 20

.PHONY: test-kernel kernel-tests

test-kernel:
	@tools/install-packages build package kernel
	@$(MAKE) -s deb
	@$(MAKE) -s -j$(JOBS) kernel-tests

# With the package that is already built.
kernel-tests: fmsim $(MODULE) $(BRIDGE)
	FM_BUILD=$(BUILD) PATH="$$PATH:/usr/sbin" PYTHONDONTWRITEBYTECODE=1 \
	    timeout --signal INT --kill-after 30 $(KERNEL_MINUTES)m \
	    $(PYTHON) -m pytest -v --maxfail 3 --durations 5 $(PYTEST_FLAGS) tests/kernel

$(GUEST)/root.ext2: tests/kernel/make-image tests/kernel/guest/prepare
	timeout $(KERNEL_MINUTES)m tests/kernel/make-image $(GUEST)

# The kernel's makefiles write beside the sources, and must not see the variables of this make.
$(MODULE): $(wildcard tests/kernel/module/*) $(GUEST)/root.ext2
	@mkdir -p $(@D)
	cp tests/kernel/module/* $(@D)
	env -i PATH="$$PATH" make -s -C $(GUEST)/kbuild M=$(abspath $(@D)) modules

$(BRIDGE): $(BUILD)/obj/tests/kernel/bridge.o $(BUILD)/obj/sim/protocol.o
	@mkdir -p $(@D)
	$(LINK)
