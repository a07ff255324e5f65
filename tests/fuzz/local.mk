# Built only by tests/fuzz/run, with clang.
EXTRA_PROGRAMS += tests/fuzz/fuzzer
tests_fuzz_fuzzer_SOURCES = tests/fuzz/driver.c tests/fuzz/driver.h tests/fuzz/images.c tests/fuzz/texts.c
tests_fuzz_fuzzer_LDADD = liboptions.a $(CORE_LIBS)
tests_fuzz_fuzzer_LDFLAGS = -fsanitize=fuzzer

EXTRA_DIST += tests/fuzz/run tests/fuzz/seeds.py
