# Each NAME_test.c under tests/unit is one cmocka program, which is known by its name alone.
# tests/support holds what they share.

UNIT_SOURCES := $(wildcard tests/unit/*_test.c tests/unit/*/*_test.c)
unit_program = $(patsubst %.c,$(BUILD)/tests/%,$(notdir $(1)))
UNIT_TESTS := $(call unit_program,$(UNIT_SOURCES))
SUPPORT_LIB := $(BUILD)/lib/libsupport.a

$(SUPPORT_LIB): $(call objects,tests/support)

$(foreach source,$(UNIT_SOURCES),$(eval $(call unit_program,$(source)): \
    $(BUILD)/obj/$(source:.c=.o) $(SUPPORT_LIB) $(FM_LIB) $(SIM_LIB) $(BASE_LIB)))

# No time passes in the rig while the router runs, so this test brings a trap in itself.
$(BUILD)/tests/repair_first_test: override LDFLAGS += -Wl,--wrap=sm_plan_routes

$(UNIT_TESTS):
	@mkdir -p $(@D)
	$(LINK) -lcmocka

# Debian's own Python, since that is the one that its pytest is for.
PYTHON ?= /usr/bin/python3
# Debian keeps opensm and the diagnostics in sbin, which a user's PATH lacks.
# The keys of an fm on this host must not reach the tests.
RUN_PYTHON = FM_BUILD=$(BUILD) PATH="$$PATH:/usr/sbin" PYTHONPATH=tests PYTHONDONTWRITEBYTECODE=1 \
             CREDENTIALS_DIRECTORY=/nonexistent \
             $(PYTHON)

# The tests spend much of their time waiting.
PYTEST_JOBS ?= $(shell echo $$(($(JOBS) < 4 ? $(JOBS) + 1 : 4)))

UNITS ?= $(UNIT_TESTS:$(BUILD)/tests/%=%)
UNIT_RUNS := $(UNITS:%=run-%)

.PHONY: test unit-tests $(UNIT_RUNS) record-release soak bench

test:
	@tools/install-packages build test
	@$(MAKE) -s -j$(JOBS) all unit-tests
	$(RUN_PYTHON) -m pytest -q -n $(PYTEST_JOBS) $(PYTEST_FLAGS)

unit-tests: $(UNIT_RUNS)

$(UNIT_RUNS): run-%: $(BUILD)/tests/%
	@$< > $<.log 2>&1 && echo "$*: $$(tail -n 1 $<.log)" || { cat $<.log; false; }

# Copy the last release's folder to this version's first, and add the new settings to its config.
record-release: all
	$(RUN_PYTHON) -m harness.release tests/released/$(VERSION)

SOAK_SEEDS ?= 1-10000

# The seeds' own lines stay in the log, but for those that fail. The allocator's cache would count as
# memory in use.
soak:
	@tools/install-packages build test
	@$(MAKE) -s -j$(JOBS) $(BUILD)/tests/soak_test
	@GLIBC_TUNABLES=glibc.malloc.tcache_count=0 FM_TEST_SEEDS=$(SOAK_SEEDS) \
	    $(BUILD)/tests/soak_test > $(BUILD)/soak.log 2>&1; status=$$?; \
	    grep -v '^\[ *\(RUN\|OK\) *\]' $(BUILD)/soak.log; \
	    [ $$status -le 1 ] || grep '^\[ RUN' $(BUILD)/soak.log | tail -n 1; exit $$status

BENCHES ?= answers balance changes failover jobs manager omni_path page routes sa simulator waiting wide

bench:
	@tools/install-packages build test
	@$(MAKE) -s -j$(JOBS) all
	@status=0; for bench in $(BENCHES); do \
	    $(RUN_PYTHON) tests/bench/$$bench.py || status=1; echo; done; exit $$status
