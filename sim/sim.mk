# fmsim: the model as a library, the program that serves it, and the preload for its clients.

SIM_LIB := $(BUILD)/lib/libsim.a

$(SIM_LIB): $(call objects,sim sim/model sim/judge)
