// What a Matmul object must have been given before it computes.
#include <string>
#include <utility>

#include "core/findings.h"
#include "matmul/fixpipe.h"
#include "matmul/matrix.h"
#include "matmul/tiling_rules.h"
#include "sim/matmul_engine.h"

namespace comm_ops::sim {
namespace {

constexpr int kLongestPlainRow = 65535;

// One of M, N and K: its name in the tiling, the length of a core's part, and the whole length.
struct Axis {
  const char* part;
  int used;
  int whole;
};

}  // namespace

void MatmulEngine::check_ready(const Call& call) const {
  if (!initialised_) {
    fail_core(call, kUseRule, "the Matmul has no tiling: call Init or REGIST_MATMUL_OBJ first");
  }
  if (a_.data == nullptr || b_.data == nullptr) {
    fail_core(call, kUseRule, "call SetTensorA and SetTensorB first");
  }
  if (bias_ != nullptr && tiling_.isBias == 0) {
    fail_core(call, kTilingRule, "SetBias was called, but the tiling was made without EnableBias");
  }
  if (hf32_ && traits_.input == ElementType::kFloat) {
    fail_core(call, "unsupported", "the simulator does not support SetHF32(true) for float inputs");
  }
  const std::string broken = broken_tiling_rule(tiling_, bytes_of(traits_.input), a_.transposed,
                                                b_.transposed, cube_memory(traits_.on_a5));
  if (!broken.empty()) fail_core(call, kTilingRule, "%s", broken.c_str());
  if (!is_idle() && (tiling_.singleCoreM == 0 || tiling_.singleCoreN == 0)) {
    report_on_core(
        call, false, kTilingRule,
        "the core's part has %d rows and %d columns; CANN's Matmul needs at least one of "
        "each, and starts on a tile without looking. Skip the product",
        tiling_.singleCoreM, tiling_.singleCoreN);
  }

  const auto require_row = [&](const char* matrix, int rows, const char* part, int used,
                               int length) {
    std::string rule;
    if (used > length) {
      rule =
          format("%s is %d, but the rows of %s have only %d elements", part, used, matrix, length);
    } else if (length > kLongestPlainRow && matrix[0] != 'C' && !traits_.long_rows &&
               !traits_.on_a5) {
      rule = format(
          "the rows of %s have %d elements; above 65535 the MatmulConfig needs intrinsicsCheck",
          matrix, length);
    }
    if (rule.empty()) return;
    // The length of a row only says where the next one starts.
    if (rows > 1) fail_core(call, kTilingRule, "%s", rule.c_str());
    report_on_core(call, false, kTilingRule, "%s", rule.c_str());
  };
  // A part that is taller than its NZ matrix would run into the next strip.
  const auto require_strip = [&](const char* matrix, const char* part, int used, int rows) {
    if (used > rows) {
      fail_core(call, kTilingRule, "%s is %d, but the NZ matrix %s has only %d rows", part, used,
                matrix, rows);
    }
  };
  const auto require_input = [&](const char* matrix, bool is_nz, bool transposed, Axis down,
                                 Axis across) {
    if (transposed) std::swap(down, across);
    if (is_nz)
      return require_strip(matrix, down.part, down.used, round_up(down.whole, kFractalRows));
    require_row(matrix, down.used, across.part, across.used, across.whole);
  };
  const TCubeTiling& t = tiling_;
  const Axis m{"singleCoreM", t.singleCoreM, t.M}, n{"singleCoreN", t.singleCoreN, t.N};
  require_input("A", traits_.a.is_nz, a_.transposed, m, {"singleCoreK", t.singleCoreK, t.Ka});
  require_input("B", traits_.b.is_nz, b_.transposed, {"singleCoreK", t.singleCoreK, t.Kb}, n);
  if (traits_.c_format >= MatmulOutputFormat::kNz) return require_strip("C", m.part, m.used, t.M);
  require_row("C", m.used, n.part, n.used, c_columns_ != 0 ? c_columns_ : t.N);
}

void MatmulEngine::check_quant(const Call& call, const Tile& tile) const {
  if (!has_quant_scalar_ && quant_vector_ == nullptr) {
    fail_core(call, kUseRule, "these types of A and C need SetQuantScalar or SetQuantVector");
  }
  if (traits_.on_a5 || traits_.input != ElementType::kInt8) return;
  for (int64_t column = tile.column; column < tile.column + tile.columns; ++column) {
    if ((has_quant_scalar_ ? quant_scalar_ : quant_vector_[column]) & kQuantShiftBit) {
      fail_core(call, "unsupported",
                "the simulator does not support the right shift (bit 36) of a quantisation word");
    }
  }
}

}  // namespace comm_ops::sim
