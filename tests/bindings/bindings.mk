# Each has a script here. It exits with 77 if its toolchain is missing, which only CI may not let by.
BINDINGS ?= cpp go python rust
BINDING_GOALS := $(foreach verb,lint format bench,$(addprefix $(verb)-,$(BINDINGS)))

.PHONY: $(BINDING_GOALS)

lint: $(addprefix lint-,$(BINDINGS))
format: $(addprefix format-,$(BINDINGS))
bench: $(addprefix bench-,$(BINDINGS))

$(filter-out format-%,$(BINDING_GOALS)): all

$(BINDING_GOALS):
	@echo $@; BUILD='$(BUILD)' tests/bindings/$(word 2,$(subst -, ,$@)) $(word 1,$(subst -, ,$@)) || \
		{ [ $$? -eq 77 ] && [ "$${CI:-}" != true ]; }
