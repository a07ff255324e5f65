/* ImageJ's description, which is lines of key=value, and its two tags of extras: labels, display tables,
 * display ranges and selections. */
#pragma once

#include "io/exif.h"
#include "io/page.h"

bool imagej_is_description(const char *text);

/* At least 1. */
int64_t imagej_planes(const char *text);

/* Whether samples are calibrated by a straight line, and if so its scale and offset. */
bool imagej_calibration(const char *text, double *scale, double *offset);

/* Fills an empty buffer with the text as it is true of the page, and a NUL. */
bool imagej_restate(const char *text, const OutputPage *page, Buffer *result, Error *error);

/* The extras are in their file's byte order, though their tag is of bytes. This turns the other into ours. */
void imagej_swap_extras(Exif *fields);

/* Takes out the extras that are not true of the page. */
bool imagej_restate_extras(Exif *fields, const OutputPage *page, Error *error);
