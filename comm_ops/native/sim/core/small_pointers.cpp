#include "core/small_pointers.h"

#include <dlfcn.h>
#include <ucontext.h>

#include <mutex>
#include <set>

#include "sim/views.h"

namespace comm_ops::sim {
namespace {

std::mutex ub_libraries_mutex;

std::set<const void*>& ub_libraries() {
  static auto& starts = *new std::set<const void*>;
  return starts;
}

const void* start_of_library(const void* inside) {
  Dl_info library = {};
  dladdr(inside, &library);
  return library.dli_fbase;
}

}  // namespace

bool allow_small_pointers(const void* in_library) {
  const void* start = start_of_library(in_library);
  std::lock_guard lock(ub_libraries_mutex);
  return ub_libraries().insert(start).second;
}

bool may_use_small_pointers(uintptr_t instruction) {
  const void* start = start_of_library(reinterpret_cast<const void*>(instruction));
  std::lock_guard lock(ub_libraries_mutex);
  return ub_libraries().count(start) != 0;
}

// The register need not be put back: without optimisation it holds only a temporary value.
#ifdef __aarch64__

bool move_base_register(void* context, uintptr_t, uintptr_t ub) {
  mcontext_t& registers = static_cast<ucontext_t*>(context)->uc_mcontext;
  const uint32_t base = *reinterpret_cast<const uint32_t*>(registers.pc) >> 5 & 31;
  if (base == 31) return false;
  registers.regs[base] += ub;
  return true;
}

#else

bool move_base_register(void* context, uintptr_t fault, uintptr_t ub) {
  constexpr int kByNumber[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                               REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                               REG_R12, REG_R13, REG_R14, REG_R15};
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const auto* code = reinterpret_cast<const uint8_t*>(registers[REG_RIP]);
  while (*code == 0x66 || *code == 0xf2 || *code == 0xf3) ++code;
  const int high_bit = (*code & 0xf0) == 0x40 ? (*code++ & 1) << 3 : 0;  // from a REX prefix
  const uint8_t opcode = *code++;
  if (opcode == 0xa4 || opcode == 0xa5 || opcode == 0xaa || opcode == 0xab) {  // movs and stos
    registers[static_cast<uintptr_t>(registers[REG_RDI]) == fault ? REG_RDI : REG_RSI] += ub;
    return true;
  }
  if (opcode == 0xc4 || opcode == 0xc5) return false;  // AVX, which kernels are not compiled for
  if (opcode == 0x0f) code += *code == 0x38 || *code == 0x3a ? 2 : 1;
  const int mode = *code >> 6;
  const int base = (*code & 7) == 4 ? code[1] & 7 : *code & 7;  // 4 means that an SIB byte has it
  if (mode == 3 || (mode == 0 && base == 5)) return false;
  registers[kByNumber[high_bit | base]] += ub;
  return true;
}

#endif

}  // namespace comm_ops::sim
