// This file is compiled for the baseline instruction set.
#include "comm_ops/processor.h"
#include "target.h"

namespace comm_ops::cpu {
namespace {

// Widest first.
constexpr const InstructionSet* kCompiled[] = {
#ifdef __x86_64__
    &kAvx512, &kAvx2,
#elif defined(__aarch64__)
    &kNeon,
#endif
    &kPortable};

}  // namespace

const InstructionSet* find_instruction_set(const char* name) {
  for (const InstructionSet* set : kCompiled) {
    if (strcmp(set->name, name) == 0 && processor_runs(name)) return set;
  }
  return nullptr;
}

const InstructionSet& best_instruction_set() {
  for (const InstructionSet* set : kCompiled) {
    if (processor_runs(set->name)) return *set;
  }
  return kPortable;
}

}  // namespace comm_ops::cpu
