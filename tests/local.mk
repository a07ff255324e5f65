# A cmocka program needs one line: check_PROGRAMS += tests/unit/test_TOPIC
LDADD = $(CORE_LIBS) $(CMOCKA_LIBS)

EXTRA_DIST += pyproject.toml $(wildcard $(addprefix $(srcdir)/tests/,*.py *.sh unit/*.h))

# For example: make check PYTEST_FLAGS='-k signals'
check-local: check-unit check-program

check-unit: $(check_PROGRAMS)
	@for program in $(filter tests/unit/%,$^); do \
	    log=$$(./$$program 2>&1) || { echo "$$log"; exit 1; }; echo "$$program passed"; done

check-program: all $(check_PROGRAMS)
	@test -n '$(PYTHON)' || { echo 'configure found no Python with the test modules: try ./bootstrap check'; exit 1; }
	@FFTCONV='$(abs_builddir)/fftconv' $(PYTHON) -B -m pytest $(PYTEST_FLAGS) $(srcdir)/tests

.PHONY: check-unit check-program

include tests/faults/local.mk
include tests/fuzz/local.mk
