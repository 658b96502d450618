#include "comm_ops/large_pass.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <iterator>

#include "choices.h"
#include "comm_ops/pass_settings.h"
#include "comm_ops/profile.h"
#include "pass_threads.h"
#include "text.h"

namespace comm_ops {
namespace {

// Below this, looking a pass up and timing it would cost more than a variant can gain.
constexpr uint64_t kLeastChosenBytes = 64 << 10;
// For a pass with four operands, this is torch's own grain.
constexpr uint64_t kLeastBytesPerThread = 256 << 10;

constexpr const char* kVariable = "COMM_OPS_PASS_VARIANT";
constexpr int kUnread = -2, kNone = -1;
std::atomic<int> forced{kUnread};

// Threads drop their choices when they see it change.
std::atomic<uint32_t> era{0};

struct ThreadState {
  std::unique_ptr<Choices> choices;
  uint32_t era = 0;
  bool in_pass = false;
};
thread_local ThreadState this_thread;

Choices& choices_of(ThreadState& thread) {
  const uint32_t now = era.load(std::memory_order_relaxed);
  if (!thread.choices || thread.era != now) thread.choices = std::make_unique<Choices>();
  thread.era = now;
  return *thread.choices;
}

int variant_named(const char* name, const char* origin) {
  if (name == nullptr || *name == '\0') return kNone;
  for (size_t index = 0; index < std::size(kVariantNames); ++index) {
    if (std::strcmp(name, kVariantNames[index]) == 0) return static_cast<int>(index);
  }
  fail(ACLNN_ERR_PARAM_INVALID, "%s is \"%s\", but there is no such variant. Give one of: %s",
       origin, name, commOpsPassVariants());
}

int forced_variant() {
  const int variant = forced.load(std::memory_order_relaxed);
  return variant != kUnread ? variant : forced = variant_named(std::getenv(kVariable), kVariable);
}

struct Work {
  const LargePass& pass;
  uint64_t unit_bytes;
  RunSlice run;
  const void* body;

  uint64_t run_slice(Variant variant, uint64_t first, uint64_t count) const {
    const uint64_t bytes = run(body, variant, first, count);
#ifdef __x86_64__
    // Streaming stores are not ordered with the store that tells a peer or another thread of them.
    if (bypasses_cache(variant)) __builtin_ia32_sfence();
#endif
    return bytes;
  }

  void run_share(uint64_t first, uint64_t count, uint32_t threads) const {
    if (const int variant = forced_variant(); variant != kNone) {
      const bool has_it = pass.variants >> variant & 1;
      run_slice(has_it ? static_cast<Variant>(variant) : Variant::kCached, first, count);
    } else if (pass.variants == 0 || count * unit_bytes < kLeastChosenBytes) {
      run_slice(Variant::kCached, first, count);
    } else {
      run_as_chosen(first, count, threads);
    }
  }

  void run_as_chosen(uint64_t first, uint64_t count, uint32_t threads) const {
    ThreadState& thread = this_thread;
    // The outer pass is being timed, and holds a chooser that this one might displace.
    if (thread.in_pass) return void(run_slice(Variant::kCached, first, count));
    struct InPass {
      bool& flag;
      ~InPass() { flag = false; }
    } const in_pass{thread.in_pass = true};

    Chooser& chooser = choices_of(thread).chooser_for(pass, threads);
    while (count > 0) {
      const Chooser::Slice slice = chooser.next();
      const uint64_t wanted = (slice.bytes + unit_bytes - 1) / unit_bytes;
      const uint64_t units = count <= wanted + wanted / 2 ? count : wanted;
      const uint64_t start = slice.timed ? profile_clock() : 0;
      const uint64_t bytes = run_slice(slice.variant, first, units);
      chooser.record(bytes, slice.timed ? profile_clock() - start : 0);
      first += units;
      count -= units;
    }
  }
};

}  // namespace

void run_slices(const LargePass& pass, uint64_t units, uint64_t unit_bytes, RunSlice run,
                const void* body) {
  if (units == 0) return;
  const Work work{pass, unit_bytes, run, body};
  const uint64_t most_shares = std::min(units, units * unit_bytes / kLeastBytesPerThread);
  if (most_shares < 2 || pass_threads() < 2) return work.run_share(0, units, 1);
  on_each_thread([&](uint32_t thread, uint32_t threads) {
    const auto shares = static_cast<uint32_t>(std::min<uint64_t>(most_shares, threads));
    const uint64_t first = units * thread / shares, end = units * (thread + 1) / shares;
    if (thread < shares) work.run_share(first, end - first, shares);
  });
}

}  // namespace comm_ops

using namespace comm_ops;

const char* commOpsPassVariants() {
  static const std::string names = [] {
    std::string text;
    for (const char* name : kVariantNames) (text += text.empty() ? "" : ", ") += name;
    return text;
  }();
  return names.c_str();
}

aclError commOpsForcePassVariant(const char* name) {
  return guarded([&] {
    forced = name ? variant_named(name, "the name") : variant_named(getenv(kVariable), kVariable);
  });
}

const char* commOpsPassChoices() {
  thread_local std::string text;
  return (text = choices_of(this_thread).json()).c_str();
}

void commOpsForgetPassChoices() { ++era; }
