# etc/fm.xsd is checked in, for editors and cross builds. `make schema` writes it again from the
# table of settings, and `make test` fails while it is out of date.

.PHONY: schema check-schema

$(BUILD)/tools/schema: $(BUILD)/obj/tools/schema.o $(FM_LIB) $(BASE_LIB)
	@mkdir -p $(@D)
	$(LINK)

schema: $(BUILD)/tools/schema
	$< > etc/fm.xsd

unit-tests: check-schema
check-schema: $(BUILD)/tools/schema
	@$< | diff etc/fm.xsd - || { echo "etc/fm.xsd is out of date; run make schema." >&2; false; }
