#include "sim/high_level/sorting.h"

#include <numeric>

#include "high_level/routine.h"

namespace comm_ops::sim {

// As in CANN, the padding of a row competes too, and the tiling says how many are taken.
void top_k(const Call& call, const TopKCall& what, const Scratch& scratch,
           const TopkTiling& tiling) {
  if (this_core().is_cube) return;
  const bool is_small = what.mode == AscendC::TopKMode::TOPK_NSMALL;
  const uint32_t rows = what.shape.outter, length = what.shape.inner;
  Routine routine(call);
  const uint32_t k = is_small ? __builtin_popcount(tiling.vreduceIdxMask0) +
                                    __builtin_popcount(tiling.vreduceIdxMask1)
                              : tiling.maskVreducev2FourBytes / 2;
  routine.require(k > 0 && k <= length && (is_small ? length == 32 : length % 32 == 0),
                  "inner is %u, and the tiling's k is %u; inner must be a multiple of 32 (32 for "
                  "TOPK_NSMALL), and k from 1 to inner",
                  length, k);
  if (k != uint32_t(what.k)) {
    routine.core.report(Severity::kWarning, "invalid-argument", call,
                        format("TopK is asked for %d, but its tiling was made for %u", what.k, k));
  }
  routine.use_scratch(scratch, size_t(tiling.tmpLocalSize) * what.source.element_bytes);

  const Reals values = routine.load(what.source, dense(rows, length));
  Words labels(length);
  std::iota(labels.begin(), labels.end(), 0);
  if (what.labels.present())
    labels = routine.load_words(what.labels, dense(is_small ? rows : 1, length));
  const bool may_finish = what.finished.present() && !is_small;
  const Words finished = may_finish ? routine.load_words(what.finished, flat(rows)) : Words(rows);

  Reals best;
  Words best_labels;
  std::vector<uint32_t> order(length);
  for (size_t row = 0; row < rows; ++row) {
    const Real* scores = &values[row * length];
    const auto key = [&](uint32_t i) {
      return std::isnan(scores[i].value) ? INFINITY
                                         : scores[i].value * (what.takes_largest ? 1 : -1);
    };
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return key(a) > key(b); });
    const uint32_t garbage = sum_of(scores, length).garbage;
    for (size_t i = 0; i < k; ++i) {
      Word label = labels[(row * length + order[i]) % labels.size()];
      if (garbage != 0) label.garbage = garbage;
      best.emplace_back(scores[order[i]].value, garbage);
      best_labels.push_back(finished[row].value != 0 ? Word(what.shape.n) : label);
    }
  }
  const auto grid_in = [&](const Local& target) {
    return Grid{rows, k, is_small ? k : uint32_t(round_up(k, per_block(target)))};
  };
  routine.store(what.best, grid_in(what.best), best);
  routine.store_words(what.best_labels, grid_in(what.best_labels), best_labels);
}

}  // namespace comm_ops::sim
