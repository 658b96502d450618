#include "matmul/tiling_rules.h"

#include <algorithm>
#include <tuple>

namespace comm_ops::sim {

std::string broken_tiling_rule(const TCubeTiling& t, int64_t input_bits, bool a_transposed,
                               bool b_transposed, const CubeMemory& memory) {
  using std::to_string;
  if (t.singleCoreM < 0 || t.singleCoreN < 0 || t.singleCoreK < 1) {
    return "the core's part cannot be M, N, K = " + to_string(t.singleCoreM) + ", " +
           to_string(t.singleCoreN) + ", " + to_string(t.singleCoreK);
  }
  const int64_t k_step = !a_transposed && b_transposed ? 256 / input_bits : 16;
  const std::tuple<const char*, int64_t, int64_t> sizes[] = {
      {"baseM", t.baseM, 16}, {"baseN", t.baseN, 16}, {"baseK", t.baseK, k_step}};
  for (const auto& [name, size, step] : sizes) {
    if (size < 1 || size % step != 0) {
      return name + (" must be a positive multiple of " + to_string(step)) + ", not " +
             to_string(size);
    }
  }
  const int64_t a_block = int64_t{t.baseM} * t.baseK * input_bits / 8;
  const int64_t b_block = int64_t{t.baseN} * t.baseK * input_bits / 8;
  const int64_t c_block = int64_t{t.baseM} * t.baseN * sizeof(float);
  const std::tuple<const char*, int64_t, const char*, int64_t> buffers[] = {
      {"baseM x baseK x dbL0A", a_block * std::max(t.dbL0A, 1), "L0A", memory.l0a},
      {"baseN x baseK x dbL0B", b_block * std::max(t.dbL0B, 1), "L0B", memory.l0b},
      {"baseM x baseN x dbL0C", c_block * std::max(t.dbL0C, 1), "L0C", memory.l0c},
      {"depthA1 and depthB1 blocks", a_block * t.depthA1 + b_block * t.depthB1, "L1", memory.l1}};
  for (const auto& [what, bytes, buffer, capacity] : buffers) {
    if (bytes > capacity) {
      return what + (" take " + to_string(bytes)) + " bytes, but " + buffer + " has " +
             to_string(capacity);
    }
  }
  return "";
}

}  // namespace comm_ops::sim
