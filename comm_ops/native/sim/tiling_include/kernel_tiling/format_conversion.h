// What TransData converts, and the scratch that it takes. The host and the simulator both need it.
#pragma once

#include <cstdint>

namespace comm_ops {

// Between NCDHW and a format that packs channels in sixteens: NDC1HWC0, or FRACTAL_Z_3D.
struct FormatConversion {
  static constexpr uint32_t kPack = 16;
  static constexpr uint32_t padded(uint32_t size) { return (size + kPack - 1) / kPack * kPack; }

  constexpr uint32_t scratch_bytes() const {
    const uint32_t channel = depth * padded(plane), sample = padded(channels) * channel;
    if (!is_fractal) return packs ? 2 * (channel + sample) : 2 * sample + 512;
    const uint32_t all = padded(batch) * sample;
    if (!packs) return 2 * all * (batch % kPack == 0 && channels % kPack == 0 ? 1 : 2);
    const uint32_t zeros = channels * channel, rows = depth * plane * padded(batch);
    return 2 * (all + (zeros > rows ? zeros : rows));
  }

  uint32_t batch;
  uint32_t channels;
  uint32_t depth;
  uint32_t plane;  // H times W, which NCDHW pads to whole blocks
  bool packs;
  bool is_fractal;
};

}  // namespace comm_ops
