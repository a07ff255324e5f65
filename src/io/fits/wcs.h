/* The cards that tie pixels to the world: the world coordinate system (WCS), a radio map's beam, and the
 * colour filters of a camera. */
#pragma once

#include "base/calibration.h"
#include "io/fits/cards.h"

bool wcs_is_present(const Cards *cards);

/* `calibration` starts as all zero. `z_axis` counts from 1, as in the cards. */
void wcs_read_calibration(const Cards *cards, int z_axis, Calibration *calibration);

/* Under the INHERIT convention the primary header's cards count where an extension lacks its own. This copies
 * those that wcs_move changes. */
void wcs_adopt(Cards *cards, const Cards *primary);

/* For an image whose first pixel is `shift` pixels along `axis` (1 or 2) from the old one. */
void wcs_move(Cards *cards, int axis, int64_t shift);

void wcs_set_beam(Cards *cards, const Beam *beam);
