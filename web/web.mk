# The page is compiled into fm, so that it cannot be missing or out of step.

PAGE_FILES := $(sort $(wildcard web/page/*))

$(BUILD)/page.c: tools/embed web/page $(PAGE_FILES)
	@mkdir -p $(@D)
	tools/embed $(PAGE_FILES) > $@

$(BUILD)/obj/page.o: $(BUILD)/page.c daemon/site.h
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -c -o $@ $<

$(FM_LIB): $(BUILD)/obj/page.o
