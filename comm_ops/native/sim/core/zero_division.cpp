#include "core/zero_division.h"

#include <ucontext.h>

#include <cstdint>

namespace comm_ops::sim {

#ifdef __x86_64__

bool skip_division_by_zero(void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const auto* code = reinterpret_cast<const uint8_t*>(registers[REG_RIP]);
  // For narrow numbers, GCC may use the 16-bit form, or the 8-bit one whose results share AX.
  if (*code == 0x66) ++code;
  const bool is_wide = (*code & 0xf0) == 0x40 && *code++ & 8;  // from a REX prefix
  if (*code != 0xf7 && *code != 0xf6) return false;
  const bool is_of_bytes = *code++ == 0xf6;
  const int mode = *code >> 6, operation = *code >> 3 & 7, operand = *code & 7;
  const bool is_lowest =
      is_wide ? registers[REG_RAX] == INT64_MIN : int32_t(registers[REG_RAX]) == INT32_MIN;
  if (operation < 6 || (operation == 7 && is_lowest)) return false;  // 6 is div, and 7 idiv

  const bool has_index = mode != 3 && operand == 4;
  const int base = has_index ? code[1] & 7 : operand;
  const int displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
  registers[REG_RIP] = reinterpret_cast<greg_t>(code + 1 + has_index + displacement);
  const greg_t dividend = is_wide ? registers[REG_RAX] : uint32_t(registers[REG_RAX]);
  registers[REG_RAX] = is_of_bytes ? (dividend & 0xff) << 8 : 0;
  if (!is_of_bytes) registers[REG_RDX] = dividend;
  return true;
}

#else

// There the division does not fault.
bool skip_division_by_zero(void*) { return false; }

#endif

}  // namespace comm_ops::sim
