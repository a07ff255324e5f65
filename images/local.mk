EXTRA_DIST += $(wildcard $(srcdir)/images/gallery/*.*)

gallery: all
	@test -n '$(PYTHON)' || { echo 'configure found no Python with NumPy and OpenCV: try ./bootstrap check'; exit 1; }
	$(PYTHON) -B $(srcdir)/images/gallery.py ./fftconv

.PHONY: gallery
