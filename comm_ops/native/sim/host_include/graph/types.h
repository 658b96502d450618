// Status codes, data types and formats of CANN's graph engine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace ge {

using graphStatus = uint32_t;
using Status = uint32_t;
using char_t = char;
using float32_t = float;
using float64_t = double;

constexpr graphStatus GRAPH_SUCCESS = 0;
constexpr graphStatus GRAPH_FAILED = 0xFFFFFFFF;
constexpr graphStatus GRAPH_PARAM_INVALID = 50331649;
constexpr Status SUCCESS = 0;
constexpr Status FAILED = 0xFFFFFFFF;
constexpr int64_t UNKNOWN_DIM = -1;
constexpr int64_t UNKNOWN_DIM_NUM = -2;

// Name, value, size in bits.
// clang-format off
#define COMM_OPS_GE_DATA_TYPES(X)                                                                 \
  X(DT_FLOAT, 0, 32) X(DT_FLOAT16, 1, 16) X(DT_INT8, 2, 8) X(DT_INT32, 3, 32) X(DT_UINT8, 4, 8)   \
  X(DT_INT16, 6, 16) X(DT_UINT16, 7, 16) X(DT_UINT32, 8, 32) X(DT_INT64, 9, 64)                   \
  X(DT_UINT64, 10, 64) X(DT_DOUBLE, 11, 64) X(DT_BOOL, 12, 8) X(DT_STRING, 13, 0)                 \
  X(DT_COMPLEX64, 16, 64) X(DT_COMPLEX128, 17, 128) X(DT_BF16, 27, 16) X(DT_UNDEFINED, 28, 0)     \
  X(DT_INT4, 29, 4) X(DT_UINT1, 30, 1) X(DT_COMPLEX32, 33, 32) X(DT_HIFLOAT8, 34, 8)              \
  X(DT_FLOAT8_E5M2, 35, 8) X(DT_FLOAT8_E4M3FN, 36, 8) X(DT_FLOAT8_E8M0, 37, 8)                    \
  X(DT_FLOAT4_E2M1, 40, 4) X(DT_FLOAT4_E1M2, 41, 4)

#define COMM_OPS_GE_FORMATS(X)                                                                    \
  X(FORMAT_NCHW, 0) X(FORMAT_NHWC, 1) X(FORMAT_ND, 2) X(FORMAT_NC1HWC0, 3) X(FORMAT_FRACTAL_Z, 4) \
  X(FORMAT_HWCN, 16) X(FORMAT_NDHWC, 27) X(FORMAT_FRACTAL_NZ, 29) X(FORMAT_NCDHW, 30)             \
  X(FORMAT_DHWCN, 31) X(FORMAT_NDC1HWC0, 32) X(FORMAT_RESERVED, 40) X(FORMAT_NCL, 47)
// clang-format on

enum DataType {
#define COMM_OPS_ENUMERATOR(name, value, bits) name = value,
  COMM_OPS_GE_DATA_TYPES(COMM_OPS_ENUMERATOR)
#undef COMM_OPS_ENUMERATOR
      DT_MAX
};

enum Format {
#define COMM_OPS_ENUMERATOR(name, value) name = value,
  COMM_OPS_GE_FORMATS(COMM_OPS_ENUMERATOR)
#undef COMM_OPS_ENUMERATOR
      FORMAT_MAX = 0xff
};

// Bytes; 1000 plus the bits for a type narrower than a byte; -1 for a type with no size.
int GetSizeByDataType(DataType type);
// Rounded up to whole bytes; -1 for a negative count or a type with no size.
int64_t GetSizeInBytes(int64_t count, DataType type);
inline int32_t GetPrimaryFormat(int32_t format) { return format & 0xff; }

class AscendString {
 public:
  AscendString(const char* text = "") : text_(text) {}
  const char* GetString() const { return text_.c_str(); }
  size_t GetLength() const { return text_.size(); }
  bool operator==(const AscendString& other) const { return text_ == other.text_; }

 private:
  std::string text_;
};

}  // namespace ge
