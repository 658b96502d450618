// CumSum. As in CANN, halves are added in float and rounded once.
#include "core/elements.h"
#include "core/instruction.h"
#include "sim/vector_reduce.h"

namespace comm_ops::sim {
namespace {

// Garbage spoils the sums that come after it, and no others. Kernels rely on that when they round
// the length up to whole blocks.
void spread_forward(std::vector<Dataflow::Garbage>& garbage, size_t rows, size_t columns,
                    bool along_rows) {
  std::vector<Dataflow::Garbage> spread;
  for (const auto& [first, end, origin] : garbage) {
    if (along_rows) {
      spread.push_back({first, round_up(end, columns), origin});
      continue;
    }
    for (size_t shift = 0; first + shift < rows * columns; shift += columns) {
      spread.push_back({first + shift, end + shift, origin});
    }
  }
  garbage = std::move(spread);
}

}  // namespace

void cumulative_sum(const Call& call, const View& target, const View& last_row, const View& source,
                    uint32_t rows, uint32_t columns, bool along_rows) {
  Core& core = enter(call);
  if (core.is_cube) return;
  const size_t row_bytes = size_t{columns} * source.element_bytes;
  if (rows == 0 || columns == 0 || row_bytes % kBlockBytes != 0) {
    core.fail("invalid-argument", call,
              format("outter is %u and inner %u; both must be above 0, and inner must fill whole "
                     "32-byte blocks",
                     rows, columns));
  }
  Instruction instruction(core, call, Pipe::kV);
  instruction.require_aligned(source, "source");
  instruction.require_aligned(target, "destination");
  instruction.read(source, 0, rows * row_bytes);

  std::vector<float> sums(size_t{rows} * columns);
  widen(sums.data(), source.data, source.type, sums.size());
  const size_t step = along_rows ? 1 : columns;
  for (size_t i = step; i < sums.size(); ++i) {
    if (!along_rows || i % columns != 0) sums[i] += sums[i - step];
  }
  spread_forward(instruction.flow.garbage, rows, columns, along_rows);
  instruction.write(target, 0, rows * row_bytes);
  narrow(target.data, target.type, sums.data(), sums.size());

  if (last_row.element_bytes == 0) return;
  instruction.require_aligned(last_row, "last row");
  const size_t last = (rows - 1) * row_bytes;
  instruction.read(target, last, row_bytes, 1);
  std::memmove(last_row.data, target.data + last, instruction.write(last_row, 0, row_bytes));
}

}  // namespace comm_ops::sim
