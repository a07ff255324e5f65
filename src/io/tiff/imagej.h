/* ImageJ's description, which is lines of key=value, and its two tags of extras: labels, display tables,
 * display ranges and selections. */
#pragma once

#include "io/tiff/description.h"

enum { TAG_IMAGEJ_LENGTHS = 50838, TAG_IMAGEJ_EXTRAS = 50839 };

bool imagej_is_description(const char *text);

/* At least 1. */
int64_t imagej_planes(const char *text);

PlaneGrid imagej_grid(const char *text);

/* Sets the size of the page's pixels, from the unit of the text and the resolution of the page. */
void imagej_calibrate(const char *text, InputPage *page);

/* Whether samples are calibrated by a straight line, and if so its scale and offset. */
bool imagej_value_scale(const char *text, double *scale, double *offset);

/* Fills an empty buffer with the text as it is true of the page, and a NUL. */
bool imagej_restate(const char *text, const PageChange *change, Buffer *result, Error *error);

/* The extras are in their file's byte order, though their tag is of bytes. This turns the other into ours. */
void imagej_swap_extras(Exif *fields);

/* Takes out the extras that are not true of the page. */
void imagej_restate_extras(Exif *fields, const PageChange *change);
