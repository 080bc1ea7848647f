# fmsim: the model as a library, the program that serves it, and the preload for its clients.

PREFIX ?= /usr/local

SIM_LIB := $(BUILD)/lib/libsim.a
# fmsim looks for it at ../lib/fm from its own directory, here and once installed.
SIM_PRELOAD := $(BUILD)/lib/fm/libfmsim-preload.so

.PHONY: fmsim install-sim omni-path-tools

all: fmsim
fmsim: $(BUILD)/bin/fmsim $(SIM_PRELOAD)

$(SIM_LIB): $(call objects,sim sim/model sim/ib sim/opa sim/judge)

$(BUILD)/bin/fmsim: $(BUILD)/obj/sim/tool/main.o $(call objects,sim/tool) $(SIM_LIB) $(BASE_LIB)
	@mkdir -p $(@D)
	$(LINK)

# Never sanitized, since it is loaded into programs that are not. It defines the C library's own
# functions, so the headers must not rename or wrap them.
$(SIM_PRELOAD): $(wildcard sim/preload/*.[ch]) sim/protocol.c sim/protocol.h
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(filter-out $(SANITIZER_FLAGS),$(ALL_CFLAGS)) \
	    -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS -U_TIME_BITS -fno-delete-null-pointer-checks \
	    -fPIC -fvisibility=hidden -shared $(LDFLAGS) -o $@ $(filter %.c,$^) -ldl

# One copy serves every BUILD.
test bench: omni-path-tools
omni-path-tools:
	@tools/unpack-omni-path build/omni-path

install-sim: fmsim
	install -D -m 755 $(BUILD)/bin/fmsim $(DESTDIR)$(PREFIX)/bin/fmsim
	install -D -m 644 $(SIM_PRELOAD) $(DESTDIR)$(PREFIX)/lib/fm/$(notdir $(SIM_PRELOAD))
