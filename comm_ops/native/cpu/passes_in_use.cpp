// Joins the loops of simd/ to the runtime, which names the instruction set and chooses variants.
#include <algorithm>
#include <atomic>

#include "acl/acl.h"
#include "comm_ops/pass_settings.h"
#include "kernel.h"

namespace comm_ops::cpu {
namespace {

// A pass is cut into slices at multiples of this many bytes of each operand.
constexpr size_t kUnitBytes = 1024;
constexpr size_t kCopyAddOperands = 4;
// What a call that exceeds the cache is taken to move, if its kernel does not say.
constexpr uint64_t kAssumedCallBytes = 16 << 20;

struct Tables {
  const char* name;  // the runtime's, which keeps its address
  const InstructionSet* loops;
  InstructionSet passes;
};

const Tables& tables_in_use();

template <Element kElement>
void copy_add(const CopyAdd& job) {
  constexpr size_t kSize = size_of(kElement);
  const auto loop = tables_in_use().loops->by_element[static_cast<int>(kElement)].copy_add;
  const size_t bytes = job.count * kSize;
  LargePass pass{"copy_add", kCopyAddVariants,
                 placement_of({job.sum, job.copy, job.a, job.b},
                              {static_cast<uint64_t>(kElement), job.from_peer}),
                 kCopyAddOperands * kSize * std::max(job.count, job.call_count),
                 job.bypass_cache ? Reader::kLate : Reader::kCaller};
  if (job.call_count == 0 && job.bypass_cache) {
    pass.call_bytes = std::max(pass.call_bytes, kAssumedCallBytes);
  } else if (job.call_count == 0) {
    pass.variants = variant_set({Variant::kPrefetched});
  }
  const auto run = [&](Variant variant, uint64_t first, uint64_t count) {
    const size_t start = first * kUnitBytes, length = std::min(count * kUnitBytes, bytes - start);
    CopyAdd slice = job;
    slice.a = static_cast<const char*>(job.a) + start;
    slice.b = static_cast<const char*>(job.b) + start;
    slice.copy = static_cast<char*>(job.copy) + start;
    slice.sum = static_cast<char*>(job.sum) + start;
    slice.count = length / kSize;
    slice.variant = variant;
    loop(slice);
    return kCopyAddOperands * length;
  };
  run_pass(pass, (bytes + kUnitBytes - 1) / kUnitBytes, kCopyAddOperands * kUnitBytes, run);
}

Tables tables_for(const char* name) {
  const InstructionSet* const loops = find_instruction_set(name);
  if (!loops) {
    throw Error(ACLNN_ERR_PARAM_INVALID,
                std::string("this operator was built without ") + name + "; rebuild it");
  }
  Tables tables{name, loops, *loops};
  Passes* const passes = tables.passes.by_element;
  passes[static_cast<int>(Element::kFloat16)].copy_add = copy_add<Element::kFloat16>;
  passes[static_cast<int>(Element::kBFloat16)].copy_add = copy_add<Element::kBFloat16>;
  passes[static_cast<int>(Element::kFloat32)].copy_add = copy_add<Element::kFloat32>;
  return tables;
}

const Tables& tables_in_use() {
  const char* const name = commOpsInstructionSet();
  if (!name) throw Error(ACLNN_ERR_PARAM_INVALID, aclGetRecentErrMsg());
  // One for each name that has been in use. They are never freed, since kernels hold references.
  struct Known {
    Tables tables;
    const Known* next;
  };
  static std::atomic<const Known*> known{nullptr};
  const Known* const first = known.load(std::memory_order_acquire);
  for (const Known* each = first; each; each = each->next) {
    if (each->tables.name == name) return each->tables;
  }
  const Known* const added = new Known{tables_for(name), first};
  known = added;
  return added->tables;
}

}  // namespace

const InstructionSet& instruction_set_in_use() { return tables_in_use().passes; }

}  // namespace comm_ops::cpu
