# `make lint` runs every linter; `make format` mends what clang-format can.

tracked = $(shell git ls-files --cached --others --exclude-standard $(1))
C_FILES = $(call tracked,'*.[ch]')
PYTHON_FILES = $(call tracked,'*.py') tests/yardstick/race tests/yardstick/topogen
SHELL_FILES := .ci/run tools/check-layers tools/demo tools/install-packages \
               tools/unpack-omni-path tests/fuzz/run tests/kernel/make-image \
               tools/embed tools/unpack man/make-page completion/fmctl.bash slurm/hook \
               $(wildcard tests/kernel/guest/* debian/post* debian/pre*)

# How many states the static analyser may explore in each function. This is clang's own default.
ANALYZER_STATES ?= 225000

.PHONY: lint format

lint:
	@tools/install-packages build test lint
	tools/check-layers
	@clang-format --dry-run --Werror $(C_FILES)
	shellcheck $(SHELL_FILES)
	@$(PYTHON) -m flake8 $(PYTHON_FILES)
	@MYPYPATH=tests $(PYTHON) -m mypy --strict --scripts-are-modules --explicit-package-bases --cache-dir $(BUILD)/mypy \
	    $(filter tests/harness/% tests/bench/% tests/yardstick/%,$(PYTHON_FILES))
	@printf '%s\n' $(filter-out tests/kernel/module/%,$(filter %.c,$(C_FILES))) | \
	    xargs -P $(JOBS) -I{} \
	    clang-tidy --quiet {} -- $(ALL_CPPFLAGS) -std=c11 -fno-caret-diagnostics \
	    -Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_STATES)

format:
	@clang-format -i $(C_FILES)
