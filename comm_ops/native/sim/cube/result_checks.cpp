#include "cube/result_checks.h"

#include "core/elements.h"
#include "core/narrowing.h"

namespace comm_ops::sim {
namespace {

constexpr size_t kMostNdRows = 8192;

struct ResultType {
  ElementType source;
  ElementType target;
  QuantMode_t modes[2];
  const char* names;
};

constexpr ResultType kResultTypes[] = {
    {ElementType::kFloat, ElementType::kFloat, {NoQuant, NoQuant}, "NoQuant"},
    {ElementType::kFloat, ElementType::kHalf, {F322F16, F322F16}, "F322F16"},
    {ElementType::kFloat, ElementType::kBfloat16, {F322BF16, F322BF16}, "F322BF16"},
    {ElementType::kFloat,
     ElementType::kInt8,
     {QF322B8_PRE, VQF322B8_PRE},
     "QF322B8_PRE or VQF322B8_PRE"},
    {ElementType::kInt32, ElementType::kInt32, {NoQuant, NoQuant}, "NoQuant"},
    {ElementType::kInt32, ElementType::kHalf, {DEQF16, VDEQF16}, "DEQF16 or VDEQF16"},
    {ElementType::kInt32, ElementType::kInt8, {REQ8, VREQ8}, "REQ8 or VREQ8"},
};

void check_conversion(Core& core, const Call& call, const View& target, const View& source,
                      QuantMode_t mode) {
  // The scale's word says whether a byte has a sign.
  const ElementType to = target.type == ElementType::kUint8 ? ElementType::kInt8 : target.type;
  const std::string what =
      format("%s from %s to %s", call.api, name_of(source.type), name_of(target.type));
  for (const ResultType& type : kResultTypes) {
    if (type.source != source.type || type.target != to) continue;
    if (mode != type.modes[0] && mode != type.modes[1])
      core.fail("invalid-argument", call, format("%s needs quantPre %s", what.c_str(), type.names));
    if (mode != NoQuant || target.is_global()) return;
    core.fail("invalid-argument", call,
              format("%s cannot go to L1, which takes only converted results", what.c_str()));
  }
  core.fail("invalid-argument", call,
            format("this SoC has no %s. A float becomes float, half, bfloat16_t or a byte, and an "
                   "int32_t becomes int32_t, half or a byte",
                   what.c_str()));
}

void check_result_layout(Core& core, const Call& call, const View& target,
                         const ResultParams& params) {
  const auto refuse = [&](const char* rule) {
    core.fail("invalid-argument", call, format("%s %s", call.api, rule));
  };
  if (params.is_nd && !target.is_global()) refuse("can write only NZ to L1");
  if (params.splits_channels && (params.is_nd || target.type != ElementType::kFloat))
    refuse("can split channels only of float in NZ");
  if (params.splits_channels && params.unit_flag != 0)
    refuse("cannot split channels with a unitFlag");
  if (params.relu > 1 || params.has_other_steps)
    refuse("has only plain ReLU on this SoC: reluPre is 0 or 1, and clipReluPre and eltWiseOp 0");

  if (params.is_nd && params.rows > kMostNdRows) {
    core.trap("invalid-argument", call,
              format("mSize of %s is %zu, above 8192", call.api, size_t{params.rows}));
  }
  const size_t step = params.splits_channels ? kFractalSide / 2 : kFractalSide;
  if (!params.is_nd && params.columns % step != 0) {
    core.report(
        Severity::kWarning, "invalid-argument", call,
        format("nSize of %s is %zu; for NZ it should be a multiple of %zu, and whole strips "
               "are written",
               call.api, size_t{params.columns}, step));
  }
  // Where the stride matters, the rows also overlap, which is an error.
  if (params.target_stride == 0) {
    core.report(Severity::kWarning, "invalid-argument", call,
                format("dstStride of %s must not be 0", call.api));
  }
}

}  // namespace

bool check_result(Core& core, const Call& call, const View& target, const View& source,
                  const ResultParams& params) {
  check_12_bits(call, "nSize", checked(call, "nSize", params.columns));
  checked(call, "mSize", params.rows);
  checked(call, "srcStride", params.source_stride, params.columns > kFractalSide);
  if (params.rows == 0 || params.columns == 0) return false;
  require_operand_in(core, call, "source", source, Space::kL0c);
  if (!target.is_global() && target.space != Space::kL1) {
    core.fail("invalid-argument", call,
              format("the destination of %s must be in GM or L1 on this SoC, but is in %s",
                     call.api, name_of(target.space)));
  }
  check_conversion(core, call, target, source, params.mode);
  check_result_layout(core, call, target, params);
  return true;
}

}  // namespace comm_ops::sim
