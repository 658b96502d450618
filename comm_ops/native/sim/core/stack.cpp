#include "core/stack.h"

#include <unwind.h>

// The linker defines these at the two ends of this library's code.
extern "C" __attribute__((visibility("hidden"))) const char __ehdr_start[], __etext[];

namespace comm_ops::sim {
namespace {

bool is_in_simulator(const void* instruction) {
  const auto* address = static_cast<const char*>(instruction);
  return address >= __ehdr_start && address < __etext;
}

thread_local const void* return_from_kernel;

template <class... Arguments>
__attribute__((noipa)) void note_return_address(Arguments...) {
  return_from_kernel = __builtin_return_address(0);
}

template <class... Arguments>
__attribute__((noipa)) void call_entry(void (*entry)(Arguments...), Arguments... arguments) {
  entry(arguments...);
  asm("");  // so that it is no tail call, and this frame stays
}

template <class... Arguments>
void mark_and_call(void (*entry)(Arguments...), Arguments... arguments) {
  call_entry(note_return_address<Arguments...>, arguments...);
  call_entry(entry, arguments...);
}

_Unwind_Reason_Code stop_at_kernel(int, _Unwind_Action actions, _Unwind_Exception_Class,
                                   _Unwind_Exception*, _Unwind_Context* frame, void* escape) {
  const auto* instruction = reinterpret_cast<const void*>(_Unwind_GetIP(frame));
  if ((actions & _UA_END_OF_STACK) == 0 && is_in_simulator(instruction)) return _URC_NO_REASON;
  siglongjmp(*static_cast<sigjmp_buf*>(escape), -1);
}

}  // namespace

void call_kernel(void (*entry)(uint8_t**), uint8_t** arguments) { mark_and_call(entry, arguments); }

void call_kernel(void (*caller)(void (*)(), void* const*), void (*kernel)(), void* const* values) {
  mark_and_call(caller, kernel, values);
}

bool runs_simulator_code(void* const* frames, int count) {
  for (int i = 0; i < count; ++i) {
    if (is_in_simulator(frames[i])) return frames[i] != return_from_kernel;
  }
  return false;
}

void unwind_to(sigjmp_buf& escape) {
  thread_local _Unwind_Exception exception;
  exception = {};
  _Unwind_ForcedUnwind(&exception, stop_at_kernel, &escape);
  siglongjmp(escape, -1);
}

}  // namespace comm_ops::sim
