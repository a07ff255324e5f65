/* Defines the table LOOPS for REAL_BYTES (4 or 8) and VECTOR_BYTES (16, 32 or 64). */
#include "cpu/loops/fields.h"
#include "cpu/loops/finish.h"
#include "cpu/loops/signal.h"
#include "cpu/loops/sums.h"
#include "cpu/loops/terms.h"
#include "cpu/loops/transform.h"

const Loops LOOPS = {
    .instruction_set = INSTRUCTION_SET,
    .real_bytes = sizeof(Real),
    .lanes = LANES,
    .survey_line = survey_line,
    .load_line = load_line,
    .signal_line = signal_line,
    .fill = fill,
    .add = add,
    .restore_layer = restore_layer,
    .find_spots = find_spots,
    .add_spots = add_spots,
    .count_doubts = count_doubts,
    .finish_line = finish_line,
    .untangle = untangle,
    .tangle = tangle,
    .mix_opposites = mix_opposites,
    .multiply = multiply,
    .sum_spectra = sum_spectra,
    .rows_to_columns = rows_to_columns,
    .stream_to_columns = stream_to_columns,
    .columns_to_rows = columns_to_rows,
    .sum_down = sum_down,
    .sum_across = sum_across,
    .step_line = step_line,
};
