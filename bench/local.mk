EXTRA_DIST += $(wildcard $(addprefix $(srcdir)/bench/,*.py *.cu))

# For example: make bench PYTHON=~/peers/bin/python BENCH='features --runs 9'
BENCH = compare
bench: all
	@test -n '$(PYTHON)' || { echo 'configure found no Python with NumPy, SciPy and OpenCV: try ./bootstrap check'; exit 1; }
	$(PYTHON) -B $(srcdir)/bench/$(firstword $(BENCH)).py ./fftconv $(wordlist 2,$(words $(BENCH)),$(BENCH))

EXTRA_PROGRAMS += bench/wisdom
wisdom: bench/wisdom
	bench/wisdom >wisdom.tmp && mv wisdom.tmp $(srcdir)/src/cpu/engines/wisdom.h

.PHONY: bench wisdom
