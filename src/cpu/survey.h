/* Finds out what a group of tiles holds. */
#pragma once

#include "cpu/group.h"

/* The samples are looked at only if their type alone does not settle the precision. */
bool survey_group(Group *group, RoundOff round_off, Error *error);
