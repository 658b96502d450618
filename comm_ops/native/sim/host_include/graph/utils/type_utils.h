#pragma once

#include "graph/types.h"

namespace ge {

class TypeUtils {
 public:
  static bool GetDataTypeLength(DataType type, uint32_t& length);
  static std::string DataTypeToSerialString(DataType type);
  static std::string FormatToSerialString(Format format);
  static AscendString DataTypeToAscendString(DataType type);
  static AscendString FormatToAscendString(Format format);
  // DT_UNDEFINED or FORMAT_RESERVED for an unknown name.
  static DataType SerialStringToDataType(const std::string& name);
  static Format SerialStringToFormat(const std::string& name);
  static DataType AscendStringToDataType(const AscendString& name) {
    return SerialStringToDataType(name.GetString());
  }
  static Format AscendStringToFormat(const AscendString& name) {
    return SerialStringToFormat(name.GetString());
  }
};

}  // namespace ge
