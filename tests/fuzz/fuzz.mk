# Each tests/fuzz/NAME_fuzz.c is one libFuzzer target. See docs/internals/fuzzing.md.

FUZZ_TARGETS := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ ?= $(FUZZ_TARGETS)
FUZZ_SECONDS ?= 600
FUZZ_CC ?= clang
FUZZ_RUNS := $(FUZZ_TARGETS:%=fuzz-%)
FUZZ_REPLAYS := $(FUZZ_TARGETS:%=replay-%)
FUZZ_PARTS := $(BUILD)/obj/tests/fuzz/fuzz.o $(BUILD)/obj/tests/fuzz/stage.o \
              $(SUPPORT_LIB) $(FM_LIB) $(SIM_LIB) $(BASE_LIB)

.PHONY: fuzz $(FUZZ_RUNS) $(FUZZ_REPLAYS)

fuzz:
	@tools/install-packages build test fuzz
	@$(MAKE) -s -k -j$(JOBS) BUILD=$(BUILD)/fuzz CC='$(FUZZ_CC)' CFLAGS='-O1 -g1' \
	    SANITIZE=address,undefined,fuzzer-no-link $(FUZZ:%=fuzz-%)

# The simulator is not what is being tested, so its branches are not to steer the search.
$(BUILD)/obj/sim/%.o: ALL_CFLAGS += $(if $(findstring fuzzer,$(SANITIZE)),-fno-sanitize=fuzzer-no-link)

$(BUILD)/fuzzers/%_fuzz: $(BUILD)/obj/tests/fuzz/%_fuzz.o $(FUZZ_PARTS)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer -lcmocka

$(BUILD)/fuzzers/%_replay: $(BUILD)/obj/tests/fuzz/%_fuzz.o $(BUILD)/obj/tests/fuzz/replay.o \
                           $(FUZZ_PARTS)
	@mkdir -p $(@D)
	$(LINK) -lcmocka

$(BUILD)/fuzzers/control_%: ALL_LDLIBS += -Wl,--wrap=daemon_port_choice,--wrap=fopen
$(BUILD)/fuzzers/config_%: ALL_LDLIBS += -Wl,--wrap=fopen

$(FUZZ_REPLAYS): replay-%: $(BUILD)/fuzzers/%_replay
	@mkdir -p $(BUILD)/corpus/$*
	@result=$$($< $(BUILD)/corpus/$* $(wildcard tests/fuzz/seeds/$*/*)) && echo "$*_fuzz: $$result"

$(FUZZ_RUNS): fuzz-%: $(BUILD)/fuzzers/%_fuzz replay-%
	@tests/fuzz/run $(BUILD) $* $(FUZZ_SECONDS)

unit-tests: $(FUZZ_REPLAYS)
