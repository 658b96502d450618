#include "graph/utils/type_utils.h"
#include "log/log.h"
#include "opdev/common_types.h"

namespace ge {

int GetSizeByDataType(DataType type) {
  int bits = 0;
#define COMM_OPS_CASE(name, value, size) \
  if (type == name) bits = size;
  COMM_OPS_GE_DATA_TYPES(COMM_OPS_CASE)
#undef COMM_OPS_CASE
  if (bits == 0) return -1;
  return bits < 8 ? kDataTypeSizeBitOffset + bits : bits / 8;
}

int64_t GetSizeInBytes(int64_t count, DataType type) {
  const int size = GetSizeByDataType(type);
  if (size < 0 || count < 0) return -1;
  return size > kDataTypeSizeBitOffset ? (count * (size - kDataTypeSizeBitOffset) + 7) / 8
                                       : count * size;
}

bool TypeUtils::GetDataTypeLength(DataType type, uint32_t& length) {
  const int size = GetSizeByDataType(type);
  if (size > 0) length = static_cast<uint32_t>(size);
  return size > 0;
}

std::string TypeUtils::DataTypeToSerialString(DataType type) {
#define COMM_OPS_CASE(name, value, bits) \
  if (type == name) return #name;
  COMM_OPS_GE_DATA_TYPES(COMM_OPS_CASE)
#undef COMM_OPS_CASE
  return "DT_UNDEFINED";
}

const char* GetFormatName(Format format) {
  constexpr size_t kPrefixLength = sizeof("FORMAT_") - 1;
#define COMM_OPS_CASE(name, value) \
  if (GetPrimaryFormat(format) == name) return &#name[kPrefixLength];
  COMM_OPS_GE_FORMATS(COMM_OPS_CASE)
#undef COMM_OPS_CASE
  return "RESERVED";
}

std::string TypeUtils::FormatToSerialString(Format format) { return GetFormatName(format); }

DataType TypeUtils::SerialStringToDataType(const std::string& text) {
#define COMM_OPS_CASE(name, value, bits) \
  if (text == #name) return name;
  COMM_OPS_GE_DATA_TYPES(COMM_OPS_CASE)
#undef COMM_OPS_CASE
  return DT_UNDEFINED;
}

Format TypeUtils::SerialStringToFormat(const std::string& text) {
  for (int format = 0; format < FORMAT_END; ++format) {
    if (text == GetFormatName(static_cast<Format>(format))) return static_cast<Format>(format);
  }
  return FORMAT_RESERVED;
}

AscendString TypeUtils::DataTypeToAscendString(DataType type) {
  return DataTypeToSerialString(type).c_str();
}

AscendString TypeUtils::FormatToAscendString(Format format) {
  return FormatToSerialString(format).c_str();
}

}  // namespace ge

std::string Ops::Base::ToString(const gert::Shape& shape) {
  std::string text = "[";
  for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) {
    text += (axis == 0 ? "" : ", ") + std::to_string(shape[axis]);
  }
  return text + "]";
}

std::string Ops::Base::ToString(const std::vector<const gert::Shape*>& shapes) {
  std::string text;
  for (const gert::Shape* shape : shapes) text += (text.empty() ? "" : ", ") + ToString(*shape);
  return "[" + text + "]";
}

ge::AscendString op::ToString(const Shape& shape) { return Ops::Base::ToString(shape).c_str(); }
