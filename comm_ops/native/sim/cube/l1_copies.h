// The forms of DataCopy that only the Cube's memories have.
#pragma once

#include "core/core.h"
#include "sim/copy_layouts.h"

namespace comm_ops::sim {

// Rows of GM into strips of L1.
void copy_nd_to_nz(const Call& call, const View& target, const View& source, const Strips& shape);

// The bytes that blockLen counts, for a copy into this memory.
size_t block_bytes_into(Space target);
// From L1 into the bias table or the fixpipe buffer.
void copy_to_table(const Call& call, const View& target, const View& source,
                   const CopyShape& shape);

// CANN has the cube core make such a copy for the vector core, so it must not just be skipped.
void refuse_tscm_on_vector_core(Core& core, const Call& call, const View& target);

}  // namespace comm_ops::sim
