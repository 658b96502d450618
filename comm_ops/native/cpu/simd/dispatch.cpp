// Asks the processor what it can run. This file is compiled for the baseline instruction set.
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "target.h"

namespace comm_ops::cpu {
namespace {

#ifdef __x86_64__
bool has_f16c() {
  unsigned eax, ebx, ecx, edx;
  return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}
#endif

// The first that `wanted` accepts, widest first.
template <class Predicate>
const InstructionSet* first_supported(Predicate wanted) {
#ifdef __x86_64__
  // These also check that the operating system saves the wide registers.
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512vl") && wanted(kAvx512)) {
    return &kAvx512;
  }
  if (__builtin_cpu_supports("avx2") && has_f16c() && wanted(kAvx2)) return &kAvx2;
#elif defined(__aarch64__)
  if (wanted(kNeon)) return &kNeon;
#endif
  return wanted(kPortable) ? &kPortable : nullptr;
}

}  // namespace

const InstructionSet* find_instruction_set(const char* name) {
  return first_supported([name](const InstructionSet& set) { return strcmp(set.name, name) == 0; });
}

const InstructionSet& best_instruction_set() {
  return *first_supported([](const InstructionSet&) { return true; });
}

}  // namespace comm_ops::cpu
