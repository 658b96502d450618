// Products whose blocks pass through the kernel's hands: callbacks, and sums that it keeps in L0C.
#include "matmul/product.h"
#include "matmul/tiling_rules.h"
#include "sim/matmul_engine.h"

namespace comm_ops::sim {

bool MatmulEngine::has_callbacks() const {
  return traits_.a.copy_in || traits_.b.copy_in || traits_.copy_out;
}

void MatmulEngine::reserve_staging(const Call& call, AscendC::TPipe* pipe) {
  if (is_idle()) return;
  if (pipe == nullptr) pipe = current_pipe();
  if (pipe == nullptr) fail_core(call, kUseRule, "a Matmul with callbacks needs a TPipe");
  const auto reserve = [&](auto buffer, int64_t bytes) {
    pipe->InitBuffer(buffer, bytes, call.site);
    return buffer.template Get<int8_t>();
  };
  const auto block_bytes = [&](int64_t side) {
    const int64_t step = std::max(kStripBits / traits_.input_bits, kFractalRows);
    return round_up(side, step) * round_up(tiling_.baseK, step) * traits_.input_bits / 8;
  };
  using AscendC::TBuf;
  if (traits_.a.copy_in) staging_.a = reserve(TBuf<TPosition::A1>(), block_bytes(tiling_.baseM));
  if (traits_.b.copy_in) staging_.b = reserve(TBuf<TPosition::B1>(), block_bytes(tiling_.baseN));
  if (traits_.copy_out) staging_.c = reserve(TBuf<TPosition::CO1>(), tile_room() * sizeof(float));
}

// A callback is asked for one base block at a time, and for each time that it is used.
void MatmulEngine::add_through_callbacks(const Call& call, const MatmulProduct& product) {
  const TCubeTiling& t = tiling_;
  const auto stage = [&](bool is_a, Factor& block, int64_t rows, int64_t columns) {
    const MatmulCopyIn copy_in = (is_a ? traits_.a : traits_.b).copy_in;
    if (copy_in == nullptr) return true;
    const Operand& source = is_a ? a_ : b_;
    const AscendC::LocalTensor<int8_t>& l1 = is_a ? staging_.a : staging_.b;
    order_pipes(Pipe::kMte1, Pipe::kMte2);
    copy_in(l1, source.data, block.row / (is_a ? t.baseM : t.baseK),
            block.column / (is_a ? t.baseK : t.baseN), rows, columns, callback_tiling_,
            callback_data_);
    order_pipes(Pipe::kMte2, Pipe::kMte1);
    const Operand staged{l1.view().data, Space::kL1, source.transposed};
    block = factor(staged, is_a, rows, columns);
    return announce_factor(call, staged, block, rows, columns);
  };
  for (int64_t start = 0; start < product.depth; start += t.baseK) {
    MatmulProduct step = product.slice(start, t.baseK);
    if (stage(true, step.a, step.rows, step.depth) &&
        stage(false, step.b, step.depth, step.columns))
      sums_->add(step);
  }
}

void MatmulEngine::store_in_l0c(const Call& call, const View& l0c) const {
  order_pipes(Pipe::kM, Pipe::kM);
  if (announce_access(call, Pipe::kM, AccessKind::kWrite, {l0c.data, sums_->bytes_in_l0c()}))
    sums_->copy_to_l0c(l0c.data);
}

void MatmulEngine::store_through_callback(const Call& call, const MatmulOutput& output) {
  if (is_quantised() || output.atomic != 0) {
    fail_core(call, "unsupported",
              "the simulator does not support a DataCopyOut callback with a scaled or atomic C");
  }
  order_pipes(Pipe::kFix, Pipe::kM);
  store_in_l0c(call, staging_.c.view());
  order_pipes(Pipe::kM, Pipe::kFix);
  order_pipes(Pipe::kFix, Pipe::kFix);

  const MatmulDestination to = destination(output, held_);
  Rows first = {};
  to.matrix.for_each_strip(to.row, to.column, 1, 1,
                           [&](const Rows& rows, int64_t, int64_t) { first = rows; });
  const int64_t size = bytes_of(traits_.output);
  const bool is_nz = traits_.c_format >= MatmulOutputFormat::kNz;
  const int64_t strip_rows = output.sequential ? round_up(held_.rows, kFractalRows) : tiling_.M;
  constexpr int64_t kBlockBytes = kStripBits / 8;
  // No unit flag is asked for, since the flags above order the two pipes.
  const AscendC::DataCopyOutParams params(
      ceil_div(held_.columns, kFractalRows),
      held_.rows * kFractalRows * sizeof(float) / kBlockBytes, 0,
      is_nz ? strip_rows * kFractalRows * size / kBlockBytes : first.pitch / size,
      is_nz ? 0 : held_.columns, false, held_.row / tiling_.baseM, held_.column / tiling_.baseN);
  traits_.copy_out(first.data, staging_.c, &params, callback_tiling_, callback_data_);
}

}  // namespace comm_ops::sim
