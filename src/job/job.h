/* Convolves files: opens each input and its outputs, and describes their pages to the pipeline. */
#pragma once

#include "job/open_file.h"

/* A failed job is reported and the others go on. Returns whether all succeeded. */
bool jobs_run(const Request *request, RunStats *stats);

/* For Observer.planned. */
const OpenFile *planned_file(const PlanReport *report);
