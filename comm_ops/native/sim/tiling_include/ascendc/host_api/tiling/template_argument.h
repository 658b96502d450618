// Tiling keys that stand for a kernel's template arguments. The build reads the declarations from
// the source (sim_templates.py) and instantiates the kernel; here the host packs the same keys.
#pragma once

#include <cstdint>

#include "comm_ops_kernel/template_constants.h"

// They tie a type or a format to a tensor of the OpDef, which matters only to the build.
#define ASCENDC_TPL_INPUT(index) (100000000 + (index))
#define ASCENDC_TPL_OUTPUT(index) (900000000 + (index))

#define ASCENDC_TPL_SEL(...)

#ifdef ASCENDC_TPL_KERNEL

#define ASCENDC_TPL_ARGS_DECL(...)

#else

#include <initializer_list>
#include <vector>

namespace comm_ops::host {

struct TemplateParameter {
  uint32_t bits;
  // For an integer: one of ASCENDC_TPL_UI_*, then its values. The key holds a value's position.
  std::vector<uint64_t> integer_values;
};

// All ones if a value was not declared, which no kernel has as its key.
uint64_t PackTilingKey(const std::vector<TemplateParameter>& parameters,
                       std::initializer_list<uint64_t> values);

template <typename... Values>
uint64_t TilingKeyOf(const std::vector<TemplateParameter>& parameters, Values... values) {
  return PackTilingKey(parameters, {static_cast<uint64_t>(values)...});
}

}  // namespace comm_ops::host

// clang-format off
#define ASCENDC_TPL_UINT_DECL(name, bits, ...) {bits, {__VA_ARGS__}}
#define ASCENDC_TPL_BOOL_DECL(name, ...) {1, {}}
#define ASCENDC_TPL_DTYPE_DECL(name, ...) {8, {}}
#define ASCENDC_TPL_DATATYPE_DECL(name, ...) {8, {}}
#define ASCENDC_TPL_FORMAT_DECL(name, ...) {8, {}}
#define ASCENDC_TPL_KERNEL_TYPE_DECL(name, ...) {8, {}}
// clang-format on
#define ASCENDC_TPL_ARGS_DECL(op_type, ...) \
  static const std::vector<::comm_ops::host::TemplateParameter> comm_ops_template { __VA_ARGS__ }

#define GET_TPL_TILING_KEY(...) ::comm_ops::host::TilingKeyOf(comm_ops_template, __VA_ARGS__)
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))

#endif
