# `make test-kernel` tries the package under Debian's kernel and systemd.
# See docs/internals/kernel-test.md.

# One copy serves every BUILD.
GUEST := build/guest
MODULE_DIR := $(BUILD)/module
KERNEL_TOOLS := $(BUILD)/tests/bridge $(BUILD)/tests/probe
KERNEL_MINUTES ?= 30

.PHONY: test-kernel kernel-tests guest-image guest-module

test-kernel:
	@tools/install-packages build package kernel
	@$(MAKE) -s deb
	@$(MAKE) -s -j$(JOBS) kernel-tests

# With the package that is already built.
kernel-tests: all guest-module $(KERNEL_TOOLS)
	FM_BUILD=$(BUILD) PATH="$$PATH:/usr/sbin" PYTHONDONTWRITEBYTECODE=1 \
	    timeout --signal INT --kill-after 30 $(KERNEL_MINUTES)m \
	    $(PYTHON) -m pytest -v --maxfail 3 --durations 5 $(PYTEST_FLAGS) tests/kernel

guest-image:
	@timeout $(KERNEL_MINUTES)m tests/kernel/make-image $(GUEST)

# The kernel's makefiles write beside the sources, and must not see the variables of this make.
guest-module: guest-image
	@mkdir -p $(MODULE_DIR)
	cp -p tests/kernel/module/* $(MODULE_DIR)
	env -i PATH="$$PATH" make -s -C $(GUEST)/kbuild M=$(abspath $(MODULE_DIR)) modules

$(KERNEL_TOOLS): $(BUILD)/tests/%: $(BUILD)/obj/tests/kernel/%.o $(BUILD)/obj/sim/protocol.o
	@mkdir -p $(@D)
	$(LINK)
