# `pkg install` runs this. PKG_CONFIG_PATH must lead to the installed tcnum.
MKOCTFILE ?= mkoctfile

../inst/private/tcnum_mex.mex: tcnum_mex.c
	pkg-config --print-errors --exists tcnum_full
	$(MKOCTFILE) --mex -o $@ $< $(shell pkg-config --cflags --libs tcnum_full) -Wl,-rpath,$(shell pkg-config --variable=libdir tcnum_full)
