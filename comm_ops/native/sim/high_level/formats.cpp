#include "sim/high_level/formats.h"

#include "high_level/routine.h"

namespace comm_ops::sim {

// The padding of the result is zero.
void convert_format(const Call& call, const Local& target, const Local& source,
                    const Scratch& scratch, const FormatConversion& conversion) {
  if (this_core().is_cube) return;
  Routine routine(call);
  routine.use_scratch(scratch, conversion.scratch_bytes());
  constexpr size_t kPack = FormatConversion::kPack;
  const size_t depth = conversion.depth, plane = conversion.plane, channels = conversion.channels;
  const size_t packs = divide_up(channels, kPack), pitch = round_up(plane, kPack);
  const size_t batch = conversion.is_fractal ? round_up(conversion.batch, kPack) : conversion.batch;
  const size_t planes = conversion.batch * channels * depth;
  const size_t sizes[] = {planes * pitch, batch * depth * packs * plane * kPack};

  const Words values = routine.load_words(source, flat(sizes[!conversion.packs]));
  routine.require(sizes[conversion.packs] <= routine.core.ub_bytes,
                  "the result does not fit in UB");
  Words moved(sizes[conversion.packs]);
  for (size_t i = 0; i < planes * plane; ++i) {
    const size_t point = i % plane, layer = i / plane % depth;
    const size_t channel = i / plane / depth % channels, sample = i / plane / depth / channels;
    const size_t in_sample = (layer * packs + channel / kPack) * plane + point;
    const size_t pack = conversion.is_fractal ? in_sample * batch + sample
                                              : sample * depth * packs * plane + in_sample;
    const size_t places[] = {i / plane * pitch + point, pack * kPack + channel % kPack};
    moved[places[conversion.packs]] = values[places[!conversion.packs]];
  }
  routine.store_words(target, flat(moved.size()), moved);
}

}  // namespace comm_ops::sim
