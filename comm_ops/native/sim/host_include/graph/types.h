// Status codes, data types and formats of CANN's graph engine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#define GE_FUNC_VISIBILITY
#define GE_FUNC_HOST_VISIBILITY
#define GE_FUNC_DEV_VISIBILITY
#define VAR_UNUSED __attribute__((unused))

namespace ge {

using graphStatus = uint32_t;
using Status = uint32_t;
using char_t = char;
using float32_t = float;
using float64_t = double;

constexpr graphStatus GRAPH_SUCCESS = 0;
constexpr graphStatus GRAPH_FAILED = 0xFFFFFFFF;
constexpr graphStatus GRAPH_NOT_CHANGED = 1343242304;
constexpr graphStatus GRAPH_PARAM_INVALID = 50331649;
constexpr graphStatus GRAPH_PARAM_OUT_OF_RANGE = 50331644;
constexpr graphStatus GRAPH_NULL_PTR = 50331538;
constexpr graphStatus GRAPH_ADD_OVERFLOW = 50331428;
constexpr graphStatus GRAPH_MUL_OVERFLOW = 50331427;
constexpr Status SUCCESS = 0;
constexpr Status FAILED = 0xFFFFFFFF;
constexpr Status PARAM_INVALID = 1343225857;
constexpr int64_t UNKNOWN_DIM = -1;
constexpr int64_t UNKNOWN_DIM_NUM = -2;
inline const std::vector<int64_t> UNKNOWN_SHAPE = {UNKNOWN_DIM};
inline const std::vector<int64_t> UNKNOWN_RANK = {UNKNOWN_DIM_NUM};
constexpr int32_t kDataTypeSizeBitOffset = 1000;
constexpr uint32_t kBitNumOfOneByte = 8;

// Name, value, size in bits.
// clang-format off
#define COMM_OPS_GE_DATA_TYPES(X)                                                                 \
  X(DT_FLOAT, 0, 32) X(DT_FLOAT16, 1, 16) X(DT_INT8, 2, 8) X(DT_INT32, 3, 32) X(DT_UINT8, 4, 8)   \
  X(DT_INT16, 6, 16) X(DT_UINT16, 7, 16) X(DT_UINT32, 8, 32) X(DT_INT64, 9, 64)                   \
  X(DT_UINT64, 10, 64) X(DT_DOUBLE, 11, 64) X(DT_BOOL, 12, 8) X(DT_STRING, 13, 0)                 \
  X(DT_DUAL_SUB_INT8, 14, 8) X(DT_DUAL_SUB_UINT8, 15, 8) X(DT_COMPLEX64, 16, 64)                  \
  X(DT_COMPLEX128, 17, 128) X(DT_QINT8, 18, 8) X(DT_QINT16, 19, 16) X(DT_QINT32, 20, 32)          \
  X(DT_QUINT8, 21, 8) X(DT_QUINT16, 22, 16) X(DT_RESOURCE, 23, 64) X(DT_STRING_REF, 24, 0)        \
  X(DT_DUAL, 25, 40) X(DT_VARIANT, 26, 64) X(DT_BF16, 27, 16) X(DT_UNDEFINED, 28, 0)              \
  X(DT_INT4, 29, 4) X(DT_UINT1, 30, 1) X(DT_INT2, 31, 2) X(DT_UINT2, 32, 2)                       \
  X(DT_COMPLEX32, 33, 32) X(DT_HIFLOAT8, 34, 8) X(DT_FLOAT8_E5M2, 35, 8)                          \
  X(DT_FLOAT8_E4M3FN, 36, 8) X(DT_FLOAT8_E8M0, 37, 8) X(DT_FLOAT6_E3M2, 38, 6)                    \
  X(DT_FLOAT6_E2M3, 39, 6) X(DT_FLOAT4_E2M1, 40, 4) X(DT_FLOAT4_E1M2, 41, 4)                      \
  X(DT_HIFLOAT4, 42, 4)

#define COMM_OPS_GE_FORMATS(X)                                                                    \
  X(FORMAT_NCHW, 0) X(FORMAT_NHWC, 1) X(FORMAT_ND, 2) X(FORMAT_NC1HWC0, 3) X(FORMAT_FRACTAL_Z, 4) \
  X(FORMAT_NC1C0HWPAD, 5) X(FORMAT_NHWC1C0, 6) X(FORMAT_FSR_NCHW, 7) X(FORMAT_FRACTAL_DECONV, 8)  \
  X(FORMAT_C1HWNC0, 9) X(FORMAT_FRACTAL_DECONV_TRANSPOSE, 10)                                     \
  X(FORMAT_FRACTAL_DECONV_SP_STRIDE_TRANS, 11) X(FORMAT_NC1HWC0_C04, 12)                          \
  X(FORMAT_FRACTAL_Z_C04, 13) X(FORMAT_CHWN, 14) X(FORMAT_FRACTAL_DECONV_SP_STRIDE8_TRANS, 15)    \
  X(FORMAT_HWCN, 16) X(FORMAT_NC1KHKWHWC0, 17) X(FORMAT_BN_WEIGHT, 18) X(FORMAT_FILTER_HWCK, 19)  \
  X(FORMAT_HASHTABLE_LOOKUP_LOOKUPS, 20) X(FORMAT_HASHTABLE_LOOKUP_KEYS, 21)                      \
  X(FORMAT_HASHTABLE_LOOKUP_VALUE, 22) X(FORMAT_HASHTABLE_LOOKUP_OUTPUT, 23)                      \
  X(FORMAT_HASHTABLE_LOOKUP_HITS, 24) X(FORMAT_C1HWNCoC0, 25) X(FORMAT_MD, 26)                    \
  X(FORMAT_NDHWC, 27) X(FORMAT_FRACTAL_ZZ, 28) X(FORMAT_FRACTAL_NZ, 29) X(FORMAT_NCDHW, 30)       \
  X(FORMAT_DHWCN, 31) X(FORMAT_NDC1HWC0, 32) X(FORMAT_FRACTAL_Z_3D, 33) X(FORMAT_CN, 34)          \
  X(FORMAT_NC, 35) X(FORMAT_DHWNC, 36) X(FORMAT_FRACTAL_Z_3D_TRANSPOSE, 37)                       \
  X(FORMAT_FRACTAL_ZN_LSTM, 38) X(FORMAT_FRACTAL_Z_G, 39) X(FORMAT_RESERVED, 40)                  \
  X(FORMAT_ALL, 41) X(FORMAT_NULL, 42) X(FORMAT_ND_RNN_BIAS, 43) X(FORMAT_FRACTAL_ZN_RNN, 44)     \
  X(FORMAT_NYUV, 45) X(FORMAT_NYUV_A, 46) X(FORMAT_NCL, 47) X(FORMAT_FRACTAL_Z_WINO, 48)          \
  X(FORMAT_C1HWC0, 49) X(FORMAT_FRACTAL_NZ_C0_16, 50) X(FORMAT_FRACTAL_NZ_C0_32, 51)              \
  X(FORMAT_FRACTAL_NZ_C0_2, 52) X(FORMAT_FRACTAL_NZ_C0_4, 53) X(FORMAT_FRACTAL_NZ_C0_8, 54)       \
  X(FORMAT_END, 55)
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

// A format's number holds the primary format in 8 bits, a sub-format in 16, and a code for C0 in 4.
inline int32_t GetPrimaryFormat(int32_t format) { return format & 0xff; }
inline int32_t GetSubFormat(int32_t format) { return format >> 8 & 0xffff; }
inline int32_t GetC0Format(int32_t format) { return format >> 24 & 0xf; }
inline bool HasSubFormat(int32_t format) { return GetSubFormat(format) != 0; }
inline bool HasC0Format(int32_t format) { return GetC0Format(format) != 0; }
inline int64_t GetC0Value(int32_t format) {
  return HasC0Format(format) ? 1 << (GetC0Format(format) - 1) : -1;
}
inline int32_t GetFormatFromSub(int32_t primary, int32_t sub) {
  return GetPrimaryFormat(primary) | (sub & 0xffff) << 8;
}
inline int32_t GetFormatFromC0(int32_t format, int32_t c0) {
  return (format & 0xffffff) | (c0 & 0xf) << 24;
}
inline int32_t GetFormatFromSubAndC0(int32_t primary, int32_t sub, int32_t c0) {
  return GetFormatFromC0(GetFormatFromSub(primary, sub), c0);
}
const char* GetFormatName(Format format);

class AscendString {
 public:
  AscendString(const char* text = "") : text_(text == nullptr ? "" : text) {}
  AscendString(const char* text, size_t length) : text_(text, length) {}
  const char* GetString() const { return text_.c_str(); }
  size_t GetLength() const { return text_.size(); }
  size_t Find(const AscendString& part) const { return text_.find(part.text_); }
  size_t Hash() const { return std::hash<std::string>()(text_); }
  bool operator==(const AscendString& other) const { return text_ == other.text_; }
  bool operator!=(const AscendString& other) const { return text_ != other.text_; }
  bool operator<(const AscendString& other) const { return text_ < other.text_; }
  bool operator>(const AscendString& other) const { return text_ > other.text_; }
  bool operator<=(const AscendString& other) const { return text_ <= other.text_; }
  bool operator>=(const AscendString& other) const { return text_ >= other.text_; }

 private:
  std::string text_;
};

}  // namespace ge

template <>
struct std::hash<ge::AscendString> {
  size_t operator()(const ge::AscendString& text) const { return text.Hash(); }
};

// The same numbers under their names for C, which template tiling keys use.
enum C_DataType {
#define COMM_OPS_ENUMERATOR(name, value, bits) C_##name = value,
  COMM_OPS_GE_DATA_TYPES(COMM_OPS_ENUMERATOR)
#undef COMM_OPS_ENUMERATOR
};

enum C_Format {
#define COMM_OPS_ENUMERATOR(name, value) C_##name = value,
  COMM_OPS_GE_FORMATS(COMM_OPS_ENUMERATOR)
#undef COMM_OPS_ENUMERATOR
};

// Host code says `using namespace AscendC` with no header that declares it.
namespace AscendC {}
