// Runs an element-wise operation over the elements that an instruction's mask and strides name.
#include <numeric>

#include "core/element_operations.h"
#include "core/elements.h"
#include "core/narrowing.h"
#include "core/vector_walk.h"

namespace comm_ops::sim {
namespace {

struct Elements {
  uint8_t* target;
  const uint8_t* a;  // null stands for each element's index
  const uint8_t* b;  // null stands for the scalar
  ElementType target_type;
  ElementType source_type;
  uint64_t scalar;
};

template <class Number>
void compute_run(void (*compute)(Chunk<Number>&), bool reads_target, const Run& run,
                 const Elements& at) {
  Chunk<Number> chunk;
  chunk.is_uint64 = at.source_type == ElementType::kUint64;
  if (at.b == nullptr) {
    widen(chunk.b, &at.scalar, at.source_type, 1);
    std::fill_n(chunk.b, std::min(chunk.kMostElements, run.length), chunk.b[0]);
  }
  const size_t source_size = size_of(at.source_type);
  for (size_t done = 0; done < run.length; done += chunk.length) {
    chunk.length = std::min(chunk.kMostElements, run.length - done);
    uint8_t* target = at.target + done * size_of(at.target_type);
    if (at.a == nullptr) std::iota(chunk.a, chunk.a + chunk.length, run.index + done);
    if (at.a) widen(chunk.a, at.a + done * source_size, at.source_type, chunk.length);
    if (at.b) widen(chunk.b, at.b + done * source_size, at.source_type, chunk.length);
    if (reads_target) widen(chunk.result, target, at.target_type, chunk.length);
    compute(chunk);
    narrow(target, at.target_type, chunk.result, chunk.length);
  }
}

void check_overlap(Instruction& instruction, const uint8_t* target, const uint8_t* source,
                   size_t bytes) {
  if (source == nullptr || source == target) return;
  const size_t distance = std::abs(target - source);
  if (distance >= std::min(bytes, kRepeatBytes)) return;
  instruction.core.report(Severity::kError, "overlap", instruction.call,
                          format("a source of %s starts %zu bytes from its destination; within a "
                                 "repeat they must overlap fully or not at all",
                                 instruction.call.api, distance));
}

}  // namespace

void elementwise(const Call& call, Operation operation, const Extent& extent, const Operand& target,
                 const Operand& a, const Operand& b, uint64_t scalar) {
  Core& core = enter(call);
  if (core.is_cube) return;
  const ElementType type = target.view.type;
  const Formula formula = formula_of(operation);
  const bool keeps_bits = operation == Operation::kCopy || operation == Operation::kDuplicate;
  const bool computes =
      is_floating(type) ? formula.on_floats != nullptr : formula.on_integers != nullptr;
  if (!keeps_bits && (!computes || type == ElementType::kOther)) refuse_type(call, type);

  if (operation == Operation::kCopy && extent.repeats > 1)
    check_12_bits(call, "a repeat stride", std::max<size_t>(target.repeat_stride, a.repeat_stride));

  Instruction instruction(core, call, Pipe::kV);
  const VectorWalk walk(instruction, extent, {&target, &a, &b}, operation == Operation::kCopy);
  const size_t size = target.view.element_bytes;
  const size_t source_size = a.present() ? a.view.element_bytes : size;
  walk.for_each([&](const Run& run) {
    Elements at = {nullptr, nullptr, nullptr, type, a.present() ? a.view.type : type, scalar};
    if (a.present()) at.a = walk.read(a, run, 0);
    if (b.present()) at.b = walk.read(b, run, 1);
    if (formula.reads_target) walk.read(target, run, 2);
    at.target = walk.write(target, run);
    check_overlap(instruction, at.target, at.a, run.length * source_size);
    check_overlap(instruction, at.target, at.b, run.length * source_size);

    if (operation == Operation::kDuplicate) return fill(at.target, &scalar, size, run.length);
    if (operation == Operation::kCopy)
      return void(std::memmove(at.target, at.a, run.length * size));
    if (!is_floating(type)) return compute_run(formula.on_integers, formula.reads_target, run, at);
    compute_run(formula.on_floats, formula.reads_target, run, at);
    saturate_if_set(core, at.target, type, run.length);
  });
}

}  // namespace comm_ops::sim
