#include "host/output_effects.h"

#include "opdev/common_types.h"

namespace comm_ops::host {
namespace {

// A record is the number of axes and then room for their sizes.
constexpr size_t kMostComputedAxes = 8, kRecordWords = kMostComputedAxes + 1;
constexpr uint64_t kUnwrittenWord = ~uint64_t{0};

}  // namespace

std::optional<ops::ScalarVar> InitialValue(const ops::OpParamDef& output, size_t combination,
                                           std::optional<bool> need_atomic) {
  if (output.is_zeroed && !need_atomic) {
    static std::once_flag warned;
    std::call_once(warned, [&] {
      std::fprintf(stderr,
                   "warning: the simulator zeroes %s for its InitValue(0), but CANN does so only "
                   "if tiling calls SetNeedAtomic(true)\n",
                   output.name.c_str());
    });
    need_atomic = true;
  }
  if (output.initial_values.empty() || !need_atomic.value_or(false)) return {};
  return output.initial_values[combination];
}

std::vector<uint64_t> NewShapeRecords(const Arguments& arguments) {
  return std::vector<uint64_t>(arguments.computed_shapes.size() * kRecordWords, kUnwrittenWord);
}

void ApplyShapeRecords(const std::vector<uint64_t>& records, const Arguments& arguments) {
  const uint64_t* next = records.data();
  for (const ComputedShape& output : arguments.computed_shapes) {
    const uint64_t* const record = std::exchange(next, next + kRecordWords);
    if (output.handle == nullptr) continue;
    // Kernels set a higher bit to say that the sizes have 64 bits, which they always do.
    const size_t axes = record[0] & 0x7f;
    if (axes > kMostComputedAxes || std::count(record, record + axes + 1, kUnwrittenWord) != 0) {
      throw Error(ACLNN_ERR_PARAM_INVALID, output.name +
                                               " has OutputShapeDependOnCompute, but the kernel "
                                               "did not write a shape of at most 8 axes for it");
    }
    op::Shape shape;
    for (size_t axis = 1; axis <= axes; ++axis) shape.AppendDim(record[axis]);
    if (shape.GetShapeSize() < 0 || shape.GetShapeSize() > output.capacity) {
      throw Error(ACLNN_ERR_PARAM_INVALID, "the kernel gives " + output.name + " the shape " +
                                               op::ToString(shape).GetString() +
                                               ", but it has room for " +
                                               std::to_string(output.capacity) + " elements");
    }
    output.handle->SetViewShape(shape);
    output.handle->SetStorageShape(shape);
  }
}

}  // namespace comm_ops::host
