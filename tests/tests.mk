# Each tests/unit/NAME_test.c is one cmocka program; tests/support holds what they share.

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/*_test.c))
SUPPORT_LIB := $(BUILD)/lib/libsupport.a

$(SUPPORT_LIB): $(call objects,tests/support)

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(SUPPORT_LIB) $(FM_LIB) $(SIM_LIB) $(BASE_LIB)
	@mkdir -p $(@D)
	$(LINK) -lcmocka
