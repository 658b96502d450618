// Finds the fastest variant of one pass at one placement, from the times of slices of its real
// work. It has no clock and touches no data: it says what to run next, and is told how long that
// took.
//
// It works in rounds, with ever longer rests between them. A round times the variant in use, and
// then each of the others. Those start with short slices beside probes of the one in use, so a very
// slow one is dropped before it has cost much.
#pragma once

#include <array>

#include "comm_ops/variant.h"

namespace comm_ops {

class Chooser {
 public:
  struct Slice {
    Variant variant;
    uint64_t bytes;  // it may be cut short, or rounded up
    bool timed;
  };

  Chooser() = default;
  // As in LargePass.
  Chooser(VariantSet variants, uint64_t call_bytes, Reader reader);

  Slice next() const;
  // After each slice. The time of one that is not timed means nothing.
  void record(uint64_t bytes, uint64_t nanoseconds);

  Variant choice() const { return best_; }
  uint32_t finished_rounds() const { return rounds_; }

 private:
  static constexpr uint32_t kSamples = 7;
  // What the next slices are for. Slices add up to a step, and a step gives one rate.
  enum class Step : uint8_t { kWait, kProbe, kTrial, kRest, kPlainProbe, kWatch };

  void begin(Step step, uint64_t bytes);
  void begin_round();
  void begin_trial(Variant variant);
  void after_trial_step(float rate, uint64_t bytes);
  bool is_far_behind(float rate) const;
  bool restart_if_far_ahead(float rate);
  void end_trial();
  void rest();
  void after_watch(float rate);
  float cost(Variant variant, float rate) const;

  VariantSet variants_ = 0, untried_ = 0;
  uint64_t settling_bytes_ = 0;
  Reader reader_ = Reader::kCaller;

  // Rates are nanoseconds a byte.
  Variant best_ = Variant::kCached;
  float best_rate_ = 0;

  Step step_ = Step::kWait;
  uint64_t step_bytes_ = 0, done_bytes_ = 0, done_nanoseconds_ = 0;

  Variant on_trial_ = Variant::kCached;
  bool cache_is_bypassed_ = false;  // by the variant that the cache has settled to
  uint64_t unsettled_bytes_ = 0, trial_step_bytes_ = 0;
  float probe_rate_ = 0;
  bool probed_in_full_ = false;  // the latest probe was as long as a sample
  uint32_t trial_steps_ = 0, strikes_ = 0, sample_count_ = 0;
  std::array<float, kSamples> samples_{};

  uint32_t rounds_ = 0;
  bool restarted_ = false;  // this round, which may happen once
  bool gained_ = false;     // in this round, clearly
  uint64_t round_bytes_ = 0, rest_factor_ = 0, rest_bytes_ = 0;
  bool alarmed_ = false;  // the last round began early, and has gained nothing
};

}  // namespace comm_ops
