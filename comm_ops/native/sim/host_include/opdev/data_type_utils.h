// What op_api code asks about data types.
#pragma once

#include "opdev/common_types.h"

namespace op {

inline bool CheckType(DataType type, const std::initializer_list<DataType>& allowed) {
  return std::find(allowed.begin(), allowed.end(), type) != allowed.end();
}
template <typename Types>
bool CheckType(DataType type, const Types& allowed) {
  return std::find(allowed.begin(), allowed.end(), type) != allowed.end();
}

inline bool IsComplexType(DataType type) {
  return CheckType(type, {ge::DT_COMPLEX32, ge::DT_COMPLEX64, ge::DT_COMPLEX128});
}
inline bool IsFloatingType(DataType type) {
  return CheckType(type, {ge::DT_DOUBLE, ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16}) ||
         (type >= ge::DT_HIFLOAT8 && type <= ge::DT_HIFLOAT4);
}
inline bool IsIntegralType(DataType type, bool with_bool = false) {
  return CheckType(type, {ge::DT_INT8, ge::DT_INT16, ge::DT_INT32, ge::DT_INT64, ge::DT_UINT8,
                          ge::DT_UINT16, ge::DT_UINT32, ge::DT_UINT64}) ||
         (with_bool && type == ge::DT_BOOL);
}

inline size_t TypeSize(DataType type) { return ge::GetSizeByDataType(type); }
constexpr DataType ToOpDataType(aclDataType type) {
  return type == ACL_DT_UNDEFINED ? ge::DT_UNDEFINED : static_cast<DataType>(type);
}
constexpr aclDataType ToAclDataType(DataType type) {
  return type == ge::DT_UNDEFINED ? ACL_DT_UNDEFINED : static_cast<aclDataType>(type);
}
ge::AscendString ToString(const std::initializer_list<DataType>& types);

// These plan the casts around l0op calls. They have no definition, so a use that the operator
// reaches is a link error that names them.
bool CanCast(DataType from, DataType to);
DataType PromoteType(DataType first, DataType second);

}  // namespace op
