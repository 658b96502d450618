#include "chooser.h"

#include <algorithm>

namespace comm_ops {
namespace {

constexpr uint64_t kProbeBytes = 64 << 10;
constexpr uint64_t kSampleBytes = 1 << 20;
// A placement must do this much work before any is risked on trials. So a program whose placements
// never come back pays little.
constexpr uint64_t kBytesBeforeTrials = 32 << 20;
// Of a call that is too large for the cache, this much replaces what the cache held.
constexpr uint64_t kMostSettlingBytes = 32 << 20;

// A trial ends after so many steps in a row that are so many times slower than the probe. A step
// or two may have been preempted.
constexpr uint32_t kMostStrikes = 3;
constexpr float kFarBehind = 2.5f;
// Plain stores are slow until they have brought their lines back into the cache.
constexpr float kFarBehindWhileCold = 6;
constexpr uint32_t kStepsPerProbe = 4;
// It also ends if the best of its first samples is clearly behind.
constexpr uint32_t kFirstSamples = 3;
constexpr float kClearly = 1.2f;
// Less than this is noise.
constexpr float kLeastGain = 1.02f;
// What a kind of store leaves for later work to pay, which no time here shows. After streaming
// stores the reader must go to memory. Plain ones that overflow the cache push other data out, and
// are written back later.
constexpr float kCostToCaller = 1.07f, kCostToPeer = 1.5f, kCostOfOverflow = 1.15f;

// A rest is so many times as long as the round before it. It grows while rounds gain little.
constexpr uint64_t kShortestRest = 8, kLongestRest = 256, kGrowth = 4;
constexpr float kMostSlowdown = 32;
// A rest ends early if its rate has changed by this factor, so many times in a row.
constexpr float kAlarmingChange = 2.5f;
constexpr uint32_t kAlarmingWatches = 3;
constexpr uint64_t kBytesBetweenWatches = 8 << 20;

}  // namespace

Chooser::Chooser(VariantSet variants, uint64_t call_bytes, Reader reader)
    : variants_(variants | variant_set({Variant::kCached})),
      settling_bytes_(reader != Reader::kLate ? call_bytes
                                              : std::min(call_bytes, kMostSettlingBytes)),
      reader_(reader) {
  if (call_bytes < kBytesBeforeTrials) {
    begin(Step::kWait, kBytesBeforeTrials - call_bytes);
  } else {
    begin_round();
  }
}

Chooser::Slice Chooser::next() const {
  if (step_ == Step::kPlainProbe) return {Variant::kCached, step_bytes_ - done_bytes_, true};
  return {step_ == Step::kTrial ? on_trial_ : best_, step_bytes_ - done_bytes_,
          step_ != Step::kWait && step_ != Step::kRest};
}

void Chooser::record(uint64_t bytes, uint64_t nanoseconds) {
  done_bytes_ += bytes;
  done_nanoseconds_ += nanoseconds;
  // What is left would be a sliver.
  if (done_bytes_ <= step_bytes_ - step_bytes_ / 4) return;
  // A coarse clock may not have moved.
  const float rate = static_cast<float>(done_nanoseconds_ + 1) / static_cast<float>(done_bytes_);
  switch (step_) {
    case Step::kWait:
      return begin_round();
    case Step::kProbe:
      probe_rate_ = rate;
      probed_in_full_ = step_bytes_ == kSampleBytes;
      if (restart_if_far_ahead(rate)) return;
      return begin(Step::kTrial, trial_step_bytes_);
    case Step::kTrial:
      return after_trial_step(rate, done_bytes_);
    case Step::kRest:
      rest_bytes_ -= std::min(rest_bytes_, done_bytes_);
      if (rest_bytes_ > 0) return begin(Step::kPlainProbe, kProbeBytes);
      alarmed_ = false;
      return begin_round();
    case Step::kPlainProbe:
      probe_rate_ = rate;
      return begin(Step::kWatch, kSampleBytes / 2);
    case Step::kWatch:
      return after_watch(rate);
  }
}

void Chooser::begin(Step step, uint64_t bytes) {
  step_ = step;
  step_bytes_ = bytes;
  done_bytes_ = done_nanoseconds_ = 0;
}

void Chooser::begin_round() {
  untried_ = variants_;
  round_bytes_ = 0;
  gained_ = false;
  begin_trial(best_);
}

void Chooser::begin_trial(Variant variant) {
  on_trial_ = variant;
  untried_ &= ~variant_set({variant});
  trial_steps_ = strikes_ = sample_count_ = 0;
  probed_in_full_ = false;
  // A store policy decides what the next call finds in the cache, so it is timed on its own wake.
  unsettled_bytes_ = bypasses_cache(variant) == cache_is_bypassed_ ? 0 : settling_bytes_;
  trial_step_bytes_ = variant == best_ ? kSampleBytes : kProbeBytes;
  begin(variant == best_ ? Step::kTrial : Step::kProbe, trial_step_bytes_);
}

void Chooser::after_trial_step(float rate, uint64_t bytes) {
  const bool challenges = on_trial_ != best_;
  round_bytes_ += bytes;
  if (challenges && is_far_behind(rate)) {
    if (++strikes_ == kMostStrikes) {
      // What it has cost earns a longer rest.
      const float slowdown =
          probe_rate_ * kMostSlowdown > rate ? rate / probe_rate_ : kMostSlowdown;
      round_bytes_ += static_cast<uint64_t>(slowdown) * kMostStrikes * bytes;
      return end_trial();
    }
    trial_step_bytes_ = kProbeBytes / 2;
    return begin(Step::kProbe, kProbeBytes);
  }
  strikes_ = 0;
  if (unsettled_bytes_ > 0) {
    unsettled_bytes_ -= std::min(unsettled_bytes_, bytes);
  } else if (trial_step_bytes_ == kSampleBytes) {
    cache_is_bypassed_ = bypasses_cache(on_trial_);
    samples_[sample_count_++] = probed_in_full_ ? best_rate_ * rate / probe_rate_ : rate;
    if (sample_count_ == kSamples) return end_trial();
    if (challenges && sample_count_ == kFirstSamples) {
      const float least = *std::min_element(samples_.begin(), samples_.begin() + kFirstSamples);
      if (cost(on_trial_, least) > kClearly * cost(best_, best_rate_)) return end_trial();
    }
  }
  // Probes go on, because page faults may have hidden the difference so far.
  const bool probes =
      challenges && (trial_step_bytes_ < kSampleBytes || ++trial_steps_ % kStepsPerProbe == 0);
  trial_step_bytes_ = std::min(kGrowth * trial_step_bytes_, kSampleBytes);
  // Two variants with one store policy leave the cache alike, so they can take turns. A change in
  // the machine's speed then hits both.
  if (challenges && bypasses_cache(on_trial_) == bypasses_cache(best_) && unsettled_bytes_ == 0 &&
      trial_step_bytes_ == kSampleBytes) {
    return begin(Step::kProbe, kSampleBytes);
  }
  begin(probes ? Step::kProbe : Step::kTrial, probes ? kProbeBytes : trial_step_bytes_);
}

bool Chooser::is_far_behind(float rate) const {
  const bool cold = unsettled_bytes_ > 0 && !bypasses_cache(on_trial_);
  return rate > (cold ? kFarBehindWhileCold : kFarBehind) * probe_rate_;
}

// Page faults have ended, most likely, so the round's earlier verdicts are of no use.
bool Chooser::restart_if_far_ahead(float rate) {
  if (restarted_ || kAlarmingChange * rate >= best_rate_) return false;
  restarted_ = true;
  begin_round();
  return true;
}

void Chooser::end_trial() {
  if (sample_count_ == kSamples) {
    std::sort(samples_.begin(), samples_.end());
    const float median = samples_[kSamples / 2];
    // The probe tells a gain from a machine that has sped up.
    gained_ |= on_trial_ != best_ && (probed_in_full_ || kClearly * median < probe_rate_) &&
               kClearly * cost(on_trial_, median) < cost(best_, best_rate_);
    if (on_trial_ == best_ || kLeastGain * cost(on_trial_, median) < cost(best_, best_rate_)) {
      best_ = on_trial_;
      if (probed_in_full_ && restart_if_far_ahead(median)) return;
      best_rate_ = median;
    }
  }
  if (untried_ != 0) return begin_trial(static_cast<Variant>(__builtin_ctz(untried_)));
  ++rounds_;
  restarted_ = false;
  alarmed_ &= !gained_;
  rest_factor_ =
      gained_ ? kShortestRest : std::clamp(kGrowth * rest_factor_, kShortestRest, kLongestRest);
  rest_bytes_ = rest_factor_ * round_bytes_;
  cache_is_bypassed_ = bypasses_cache(best_);
  rest();
}

void Chooser::rest() {
  strikes_ = 0;
  begin(Step::kRest, std::min(rest_bytes_, kBytesBetweenWatches));
}

void Chooser::after_watch(float rate) {
  // A winner that was timed among page faults may be on a cliff, and no slower than it was then.
  const bool changed = rate > kAlarmingChange * std::min(best_rate_, probe_rate_) ||
                       kAlarmingChange * rate < best_rate_;
  // After a false alarm the next rest is a whole one, so a noisy machine is not always on trial.
  if (!changed || alarmed_) return rest();
  if (++strikes_ < kAlarmingWatches) return begin(Step::kWatch, kSampleBytes / 2);
  alarmed_ = true;
  if (rate > kAlarmingChange * probe_rate_) best_ = Variant::kCached;
  begin_round();
}

float Chooser::cost(Variant variant, float rate) const {
  if (reader_ == Reader::kLate) return variant < Variant::kStreamed ? kCostOfOverflow * rate : rate;
  if (!bypasses_cache(variant)) return rate;
  return (reader_ == Reader::kPeer ? kCostToPeer : kCostToCaller) * rate;
}

}  // namespace comm_ops
