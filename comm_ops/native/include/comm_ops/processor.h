// The instruction sets that the CPU kernels' passes are compiled for, and which of them run here.
#pragma once

#include <cstring>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace comm_ops {

// Widest first.
constexpr const char* kInstructionSets[] = {"avx512", "avx2", "neon", "portable"};

inline bool processor_runs(const char* instruction_set) {
  const auto is = [&](const char* name) { return strcmp(instruction_set, name) == 0; };
#ifdef __x86_64__
  // These also check that the operating system saves the wide registers.
  if (is("avx512")) {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512vl");
  }
  if (is("avx2")) {
    unsigned eax, ebx, ecx, edx;
    return __builtin_cpu_supports("avx2") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) &&
           (ecx & bit_F16C);
  }
#elif defined(__aarch64__)
  if (is("neon")) return true;
#endif
  return is("portable");
}

}  // namespace comm_ops
