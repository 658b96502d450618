// What a Matmul object must have been given before it computes.
#include <string>
#include <utility>

#include "core/findings.h"
#include "matmul/product.h"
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

void MatmulEngine::check_set_up(const Call& call) const {
  if (!initialised_) {
    fail_core(call, kUseRule, "the Matmul has no tiling: call Init or REGIST_MATMUL_OBJ first");
  }
  if ((a_.data == nullptr && !traits_.a.copy_in) || (b_.data == nullptr && !traits_.b.copy_in)) {
    fail_core(call, kUseRule, "call SetTensorA and SetTensorB first");
  }
  if (bias_.data != nullptr && tiling_.isBias == 0) {
    fail_core(call, kTilingRule, "SetBias was called, but the tiling was made without EnableBias");
  }
  // The API keeps no blocks of its own for a matrix that lies in L1 already, or for a whole batch.
  TCubeTiling buffered = tiling_;
  const bool is_batch = traits_.a.layout != LayoutMode::NONE && !goes_one_by_one();
  if (is_batch || a_.space == Space::kL1) buffered.depthA1 = 0;
  if (is_batch || b_.space == Space::kL1) buffered.depthB1 = 0;
  const std::string broken = broken_tiling_rule(buffered, traits_.input_bits, a_.transposed,
                                                b_.transposed, cube_memory(traits_.on_a5));
  if (!broken.empty()) fail_core(call, kTilingRule, "%s", broken.c_str());
  if (!is_idle() && (tiling_.singleCoreM == 0 || tiling_.singleCoreN == 0)) {
    report_on_core(
        call, false, kTilingRule,
        "the core's part has %d rows and %d columns; CANN's Matmul needs at least one of "
        "each, and starts on a tile without looking. Skip the product",
        tiling_.singleCoreM, tiling_.singleCoreN);
  }
}

void MatmulEngine::check_ready(const Call& call) const {
  check_set_up(call);
  const auto require_row = [&](const char* matrix, int rows, const char* part, int used,
                               int length) {
    std::string rule;
    if (used > length) {
      rule =
          format("%s is %d, but the rows of %s have only %d elements", part, used, matrix, length);
    } else if (length > kLongestPlainRow && matrix[0] != 'C' && !traits_.config.intrinsicsCheck &&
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
  const auto require_input = [&](const char* matrix, const MatmulInputTraits& type,
                                 const Operand& operand, Axis down, Axis across) {
    if (type.copy_in || operand.space == Space::kL1) return;
    if (operand.transposed) std::swap(down, across);
    if (traits_.input_bits == 4 && (across.used % 2 != 0 || across.whole % 2 != 0)) {
      fail_core(call, kTilingRule,
                "the rows of %s have %d elements and %s is %d; for int4b_t both must be even",
                matrix, across.whole, across.part, across.used);
    }
    if (type.is_nz)
      return require_strip(matrix, down.part, down.used, round_up(down.whole, kFractalRows));
    require_row(matrix, down.used, across.part, across.used, across.whole);
  };
  const TCubeTiling& t = tiling_;
  const Axis m{"singleCoreM", t.singleCoreM, t.M}, n{"singleCoreN", t.singleCoreN, t.N};
  require_input("A", traits_.a, a_, m, {"singleCoreK", t.singleCoreK, t.Ka});
  require_input("B", traits_.b, b_, {"singleCoreK", t.singleCoreK, t.Kb}, n);
  if (traits_.copy_out) return;
  if (traits_.c_format >= MatmulOutputFormat::kNz) return require_strip("C", m.part, m.used, t.M);
  require_row("C", m.used, n.part, n.used, c_columns_ != 0 ? c_columns_ : t.N);
}

void MatmulEngine::check_quant(const Call& call, const MatmulDestination& to,
                               int64_t columns) const {
  if (!has_quant_scalar_ && to.quant_vector == nullptr) {
    fail_core(call, kUseRule, "these types of A and C need SetQuantScalar or SetQuantVector");
  }
  if (traits_.on_a5 || traits_.input != ElementType::kInt8) return;
  for (int64_t column = 0; column < columns; ++column) {
    if ((has_quant_scalar_ ? quant_scalar_ : to.quant_vector[column]) & kQuantShiftBit) {
      fail_core(call, "unsupported",
                "the simulator does not support the right shift (bit 36) of a quantisation word");
    }
  }
}

}  // namespace comm_ops::sim
