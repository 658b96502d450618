#include "cube/product_state.h"

namespace comm_ops::sim {
namespace {

constexpr size_t kScalesAlignment = 128;
constexpr size_t kLongestMatrixStride = 512;

}  // namespace

ProductState& product_state(Core& core) {
  if (!core.products) core.products = std::make_shared<ProductState>();
  return *core.products;
}

void check_unit_flags(Core& core) {
  if (core.products) core.products->unit_flags.check_all_empty(core);
}

void require_operand_in(Core& core, const Call& call, const char* role, const View& view,
                        Space space) {
  if (view.space == space) return;
  const bool has_no_memory = reinterpret_cast<uintptr_t>(view.data) < kNoAddress;
  core.fail("invalid-argument", call,
            format("the %s of %s must be in %s, but %s%s", role, call.api, name_of(space),
                   has_no_memory ? "was never given memory" : "is in ",
                   has_no_memory ? "" : name_of(view.space)));
}

void set_cube_mode(const Call& call, uint64_t bit, bool is_on) {
  if (!running_core->is_cube) return;
  set_control_register(call, is_on ? control_register() | bit : control_register() & ~bit);
}

void set_nd_matrices(const Call& call, const NdMatrices& matrices) {
  Core& core = enter(call);
  if (!core.is_cube) return;
  const bool are_several = checked(call, "ndNum", matrices.count) > 1;
  checked(call, "dstNdStride", matrices.target_stride, are_several);
  const size_t stride = checked(call, "srcNdStride", matrices.source_stride, are_several);
  if (are_several && (stride == 0 || stride > kLongestMatrixStride)) {
    core.trap("invalid-argument", call,
              format("srcNdStride of %s is %zu; for several matrices it must be from 1 to 512",
                     call.api, stride));
  }
  product_state(core).nd_matrices = matrices;
}

void set_scalar_scale(uint64_t word) { product_state(*running_core).scalar_scale = word; }

void set_fixpipe_config(const Call& call, uint64_t bits) {
  Core& core = enter(call);
  if (!core.is_cube) return;
  ProductState& state = product_state(core);
  state.scales_address = (bits >> 8 & 0xff) * kScalesAlignment;
  if (bits >> 63) state.unit_flags.clear(core, call);
}

void set_fixpipe_config(const Call& call, const View& scales, bool clears_unit_flags) {
  Core& core = enter(call);
  if (!core.is_cube) return;
  // A call that only clears the flags may name L0C instead.
  if (scales.space != Space::kL0c && scales.space != Space::kL1)
    require_operand_in(core, call, "tensor", scales, Space::kFixpipe);
  const size_t address = scales.data - core.memories[scales.space].data;
  if (scales.space == Space::kL1) {
    core.report(Severity::kWarning, "invalid-argument", call,
                format("the tensor of %s should be in the fixpipe buffer, but is in L1. The chip "
                       "keeps only a part of its address, and reads the scales at byte %zu of the "
                       "fixpipe buffer",
                       call.api, address % (256 * kScalesAlignment)));
  }
  if (address % kScalesAlignment != 0) {
    core.trap("misaligned", call,
              format("the tensor of %s starts at byte %zu of %s, which is no multiple of 128",
                     call.api, address, name_of(scales.space)));
  }
  set_fixpipe_config(call, uint64_t{clears_unit_flags} << 63 | address / kScalesAlignment << 8);
}

}  // namespace comm_ops::sim
