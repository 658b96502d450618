#include "arguments.h"
#include "matmul/int8_product.h"
#include "matmul/reduction.h"

namespace comm_ops::cpu {
namespace {

// Of a packed scale's low word, the sign, the exponent and 10 more bits count.
constexpr uint32_t kScaleBits = 0xFFFFE000;

// One for each column.
void widen_scales(const Tensor& scale, float* to, int64_t columns) {
  const int64_t count = std::min(scale.elements(), columns);
  if (scale.dtype == ACL_INT64 || scale.dtype == ACL_UINT64) {
    for (int64_t index = 0; index < count; ++index) {
      const uint32_t bits = static_cast<const uint64_t*>(scale.data())[index] & kScaleBits;
      memcpy(to + index, &bits, sizeof bits);
    }
  } else {
    passes_for(scale.dtype).widen(scale.data(), to, count);
  }
  if (count < columns) std::fill(to + 1, to + columns, to[0]);
}

// Null for an input that is left out.
template <class Value>
const Value* element_at(const std::optional<Tensor>& tensor, int64_t index) {
  return tensor ? static_cast<const Value*>(tensor->data()) + index : nullptr;
}

}  // namespace

void run(const Arguments& args, Call& call) {
  const Scratch scales(args.N * sizeof(float));
  widen_scales(args.dequant_scale, scales.floats(), args.N);
  const auto dequantise = int8_passes().dequantise[static_cast<int>(element_of(args.dtype))];
  const Int8Product product(args.x2);
  // The product goes straight from the cache to where the peers read it.
  const auto make_rows = [&](int64_t first, int64_t rows, char* out) {
    const int8_t* x1 = static_cast<const int8_t*>(args.x1.data()) + first * args.K;
    product.multiply(x1, rows, [&](int64_t row, int64_t column, const int32_t* sums, size_t count) {
      const float* token_scale = element_at<float>(args.pertoken_scale, first + row);
      dequantise({count, sums, element_at<int32_t>(args.bias, column), scales.floats() + column,
                  token_scale ? *token_scale : 1,
                  element_at<uint16_t>(args.x3, (first + row) * args.N + column),
                  reinterpret_cast<uint16_t*>(out) + row * args.N + column});
    });
  };
  Reduction(call, args.dtype, args.N)
      .all_reduce(make_rows, args.M, Totals::kStored, store_rows_in(args.output));
  call.finish();
}

}  // namespace comm_ops::cpu
