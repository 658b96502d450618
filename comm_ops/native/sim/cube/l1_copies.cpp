#include "cube/l1_copies.h"

#include <cstring>

#include "core/narrowing.h"
#include "cube/load.h"

namespace comm_ops::sim {
namespace {

constexpr size_t kMostNzRows = 16384;

void check_nz_range(Core& core, const Call& call, const char* name, const Count& count,
                    bool matters) {
  if (checked(call, name, count, matters) <= kMostNzRows || !matters) return;
  core.trap("invalid-argument", call, format("%s is %ld, above 16384", name, count.kept));
}

// The end of a row's last strip is filled with zeros.
void copy_block(uint8_t* to, const uint8_t* from, size_t bytes) {
  if (bytes >= kBlockBytes) {
    std::memcpy(to, from, kBlockBytes);
    return;
  }
  std::memcpy(to, from, bytes);
  std::memset(to + bytes, 0, kBlockBytes - bytes);
}

}  // namespace

void copy_nd_to_nz(const Call& call, const View& target, const View& source, const Strips& shape) {
  Core& core = *running_core;
  const Pipe pipe = CubeLoad::pipe_between(core, call, target, source, {Space::kL1}, {Space::kGm});
  // For int4 too, the parameters count bytes.
  const size_t size = source.element_bytes;
  if (size > 4) {
    core.fail("invalid-argument", call,
              "Nd2NzParams takes elements of at most 32 bits; ReinterpretCast both tensors");
  }
  const size_t matrices = checked(call, "ndNum", shape.matrices);
  const size_t rows = shape.rows;
  const size_t row_bytes = checked(call, "dValue", shape.columns) * size;
  const size_t strips = round_up(row_bytes, kBlockBytes) / kBlockBytes;
  check_12_bits(call, "ndNum", matrices);
  check_nz_range(core, call, "nValue", shape.rows, true);
  checked(call, "srcNdMatrixStride", shape.gm_matrix, matrices > 1);
  checked(call, "dstNzMatrixStride", shape.ub_matrix, matrices > 1);
  checked(call, "srcDValue", shape.gm_row, rows > 1);
  check_nz_range(core, call, "dstNzC0Stride", shape.ub_strip, strips > 1);
  check_nz_range(core, call, "dstNzNStride", shape.ub_row, rows > 1);
  if (matrices * rows * strips == 0) return;
  const size_t matrix_pitch = matrices > 1 ? shape.ub_matrix * size : 0;
  if (matrix_pitch % kBlockBytes != 0) {
    core.trap("misaligned", call,
              format("dstNzMatrixStride is %ld elements, which is no multiple of 32 bytes",
                     shape.ub_matrix.kept));
  }

  CubeLoad load(core, call, pipe, target, source);
  const size_t last_block = (strips - 1) * shape.ub_strip + (rows - 1) * shape.ub_row;
  load.require_room(std::max((matrices - 1) * matrix_pitch + (last_block + 1) * kBlockBytes,
                             matrices * rows * strips * kBlockBytes));
  for (size_t matrix = 0; matrix < matrices; ++matrix) {
    for (size_t row = 0; row < rows; ++row) {
      load.fetch((matrix * shape.gm_matrix + row * shape.gm_row) * size, row_bytes);
    }
  }
  // In the order of L1, so that the blocks join into long stores.
  const bool by_strips = rows > 1 && (strips == 1 || shape.ub_row <= shape.ub_strip);
  const auto for_each_block = [&](const auto& visit) {
    for (size_t matrix = 0; matrix < matrices; ++matrix) {
      for (size_t outer = 0; outer < (by_strips ? strips : rows); ++outer) {
        for (size_t inner = 0; inner < (by_strips ? rows : strips); ++inner) {
          by_strips ? visit(matrix, inner, outer) : visit(matrix, outer, inner);
        }
      }
    }
  };
  load.rearrange(matrices * rows * strips * kBlockBytes, [&](uint8_t* to, const uint8_t* from) {
    for_each_block([&](size_t matrix, size_t row, size_t strip) {
      const size_t column = strip * kBlockBytes;
      copy_block(to, from + (matrix * rows + row) * row_bytes + column, row_bytes - column);
      to += kBlockBytes;
    });
  });
  const size_t strip_stride = shape.ub_strip;
  const size_t row_stride = shape.ub_row;
  for_each_block([&](size_t matrix, size_t row, size_t strip) {
    load.store(matrix * matrix_pitch + (strip * strip_stride + row * row_stride) * kBlockBytes,
               kBlockBytes);
  });
  load.finish();
}

void refuse_tscm_on_vector_core(Core& core, const Call& call, const View& target) {
  if (core.is_cube || !target.is_tscm) return;
  core.fail("unsupported", call,
            format("the simulator does not support %s into TSCM on a vector core. Give Matmul the "
                   "matrix in GM or VECOUT, or copy on the cube core, under ASCEND_IS_AIC",
                   call.api));
}

size_t block_bytes_into(Space target) {
  return target == Space::kBias ? 64 : target == Space::kFixpipe ? 128 : kBlockBytes;
}

void copy_to_table(const Call& call, const View& target, const View& source,
                   const CopyShape& shape) {
  Core& core = enter(call);
  if (!core.is_cube) return;
  if (core.machine->is_a5()) {
    core.fail(
        "unsupported", call,
        format("the simulator has %s only for ascend910b and ascend910_93", name_of(target.space)));
  }
  const Pipe pipe = CubeLoad::pipe_between(core, call, target, source,
                                           {Space::kBias, Space::kFixpipe}, {Space::kL1});
  check_12_bits(call, "blockCount", shape.count);
  const size_t unit = block_bytes_into(target.space);
  const size_t bytes = shape.length * unit;
  if (shape.count * bytes == 0) return;
  const size_t growth = target.element_bytes / source.element_bytes;
  const size_t pitch = bytes * growth + shape.target_gap * unit;

  // CANN's own Fixpipe brings the next scales with no barrier after the last ones were used.
  if (pipe == Pipe::kFix) order_pipes(pipe, pipe);
  CubeLoad load(core, call, pipe, target, source);
  load.require_room((shape.count - 1) * pitch + bytes * growth);
  for (size_t block = 0; block < shape.count; ++block) {
    load.fetch(block * (bytes + shape.source_gap * kBlockBytes), bytes);
  }
  if (growth > 1) load.widen_halves();
  for (size_t block = 0; block < shape.count; ++block) load.store(block * pitch, bytes * growth);
  load.finish();
}

}  // namespace comm_ops::sim
