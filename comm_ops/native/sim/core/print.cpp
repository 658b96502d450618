// A kernel's printf and DumpTensor, which go to stdout at once so that a crash loses nothing.
#include "sim/print.h"

#include "core/elements.h"
#include "core/instruction.h"

namespace comm_ops::sim {
namespace {

void emit(const std::string& text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

// `flags` is everything from the % up to the length and conversion letters.
std::string convert(const std::string& flags, char letter, const PrintArgument& argument) {
  if (std::strchr("fFeEgG", letter)) return format((flags + letter).c_str(), argument.real);
  if (std::strchr("diuxXo", letter))
    return format((flags + 'l' + letter).c_str(), argument.integer);
  if (letter == 's') return format((flags + 's').c_str(), argument.text ? argument.text : "(null)");
  if (letter == 'c') return std::string(1, static_cast<char>(argument.integer));
  return format("%#lx", argument.integer);
}

}  // namespace

void print(const char* pattern, const PrintArgument* arguments, size_t count) {
  std::string text;
  for (const char* at = pattern; *at != '\0'; ++at) {
    const char* length = at + 1 + std::strspn(at + 1, "-+ #0123456789.");
    const char* letter = length + std::strspn(length, "hljzt");
    if (at[0] == '%' && at[1] == '%') {
      text += *at++;
    } else if (*at != '%' || *letter == '\0' || count == 0) {
      text += *at;
    } else {
      text += convert(std::string(at, length), *letter, *arguments++);
      --count;
      at = letter;
    }
  }
  emit(text);
}

void dump_tensor(const Call& call, const View& tensor, uint32_t label, uint32_t count,
                 uint32_t row_length) {
  Core& core = enter(call);
  if (core.is_cube && tensor.space == Space::kUb) return;
  // Only bounds are checked: looking at garbage is what this call is for.
  Instruction instruction(core, call, Pipe::kS);
  instruction.may_pause = false;
  const size_t size = tensor.element_bytes;
  const size_t present = instruction.reach(tensor, 0, count * size, AccessKind::kRead) / size;
  std::string text = format(
      "DumpTensor: desc=%u, rank=%d, core=%s, data_type=%s, position=%s, dump_size=%u\n[", label,
      core.machine->rank, core.name().c_str(), name_of(tensor.type), name_of(tensor.space), count);
  for (size_t i = 0; i < present && tensor.type != ElementType::kOther; ++i) {
    if (i > 0) text += row_length > 0 && i % row_length == 0 ? ",\n " : ", ";
    text += format(is_floating(tensor.type) ? "%Lg" : "%.0Lf",
                   load(tensor.data + i * size, tensor.type));
  }
  emit(text + "]\n");
}

}  // namespace comm_ops::sim
