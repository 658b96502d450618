#include "core/narrowing.h"

namespace comm_ops::sim {

size_t checked(const Call& call, const char* name, const Count& count, bool matters) {
  if (count.is_cut()) {
    running_core->report(matters ? Severity::kError : Severity::kWarning, "narrowed", call,
                         format("%s is given %ld for %s, which has %d bits, so it becomes %ld%s",
                                call.api, count.given, name, count.bits, count.kept,
                                matters ? "" : "; that makes no difference to this call"));
  }
  return count.kept;
}

void check_12_bits(const Call& call, const char* name, size_t value) {
  if (value <= 4095) return;
  running_core->trap("invalid-argument", call,
                     format("%s of %s is %zu, above 4095", name, call.api, value));
}

bool has_room(const View& view, size_t bytes) {
  return view.buffer != nullptr && view.data + bytes <= view.buffer->data + view.buffer->bytes;
}

void suspect_cast_to_zero(const Call& call, const char* name, const Count& count) {
  running_core->report(Severity::kWarning, "narrowed", call,
                       format("%s does nothing, since %s is 0. Its tensors have room for %d: was "
                              "that cut to %d bits on the way?",
                              call.api, name, 1 << count.bits, count.bits));
}

}  // namespace comm_ops::sim
