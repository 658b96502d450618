// Constants and enumerations of CANN's internal headers, which kernels use as if they were public.
// Those that the simulator's own headers need are in language.h.
#pragma once

#include "sim/language.h"

#ifndef K_MAX_SHAPE_DIM
#define K_MAX_SHAPE_DIM 8
#endif

constexpr uint64_t ASC_UB_SIZE = AscendC::TOTAL_UB_SIZE - (AscendC::sim::kIsA5 ? 0 : 256);

namespace AscendC {

// clang-format off
constexpr uint8_t
    B8_BYTE_SIZE = 1, B16_BYTE_SIZE = 2, B32_BYTE_SIZE = 4, B64_BYTE_SIZE = 8,
    B16_DATA_NUM_PER_BLOCK = 16, B32_DATA_NUM_PER_BLOCK = 8,
    ONE_FOURTH_DEFAULT_REPEAT_STRIDE = 2, DEFAULT_DATA_COPY_NBURST = 1, DEFAULT_DATA_COPY_STRIDE = 0,
    PAD_SIZE = 4, MRG_SORT_ELEMENT_LEN = 4, VDEQ_TENSOR_SIZE = 16;

constexpr uint16_t
    MAX_HALF_MASK_LEN = 64, MASK_ARRAY_SIZE = 4, VALUE_512 = 512, UINT12_MAX = 4095,
    UINT15_MAX = 32767, ONE_PARAM_SIZE = 8, AIV_CORE_NUM = sim::kIsA5 ? 72 : 50;

constexpr int32_t
    HALF_FACTOR = 2, DOUBLE_FACTOR = 2, POWER_MASK_NUM = 8, DEFAULT_BLOCK_SIZE = 256,
    MIN_REPEAT_TIMES = 0, MIN_BLOCK_LEN = 1, FULL_MASK_LEN = 128, HALF_MASK_LEN = 64,
    B16_DATA_NUM_PER_REPEAT = 128, B32_DATA_NUM_PER_REPEAT = 64,
    DEFAULT_REDUCE_DST_REP_STRIDE = 1, VREDUCE_PER_REP_OUTPUT = 2,
    CUBE_MAX_SIZE = 256, BYTE_PER_FRACTAL = 512, NCHW_CONV_ADDR_LIST_SIZE = 16, VA_REG_ARRAY_LEN = 8,
    K_MAX_DIM = 8, CTRL_48_BIT = 48, DEQ_SHIFT_LEFT_17_BIT = 1 << 17;

constexpr uint32_t
    ONE_BLK_HALF_NUM = 16, ONE_BLK_FLOAT_NUM = 8, HALF_REPEAT_SIZE = 128, FLOAT_REPEAT_SIZE = 64,
    ONE_REPEAT_HALF_SIZE = 128, ONE_REPEAT_FLOAT_SIZE = 64,
    MAX_REPEAT_HALF_SIZE = 255 * 128, MAX_REPEAT_FLOAT_SIZE = 255 * 64,
    BRCB_BROADCAST_NUMBER = 8, BRCB_MAX_REPEAT_SIZE = 255 * 8,
    PAIR_REDUCE_REPEAT_STRIDE_LEN = 128, PAIR_REDUCE_SUM_MERGES = 2,
    TWO_HUNDRED_FIFTY_TWO_REPEAT = 252, TWO_HUNDRED_FIFTY_TWO_REPEAT_BYTE_SIZE = 252 * 256,
    REDUCEV2_MODE_ONE = 1, REDUCEV2_MODE_TWO = 2, REDUCEV2_MODE_THREE = 3, REDUCEV2_MODE_SEVEN = 7,
    DROPOUT_MODE_BYTE_MISALIGN = 1, DROPOUT_MODE_BYTE_ALIGN = 2, DROPOUT_MODE_BIT_ALIGN = 3,
    DROPOUT_MODE_BIT_MISALIGN = 4, TWO_OF_STACK_BUFFER = 2, THREE_OF_STACK_BUFFER = 3,
    POWER_TWO = 2, POWER_THREE = 3, INT4_TWO = 2, INT4_BIT_NUM = 4, MAX_SLICE_SIZE = 1536,
    F32_INF = 0x7f800000, F32_NEG_INF = 0xff800000, F32_NAN = 0x7fc00000,
    SINGLE_MSG_SIZE = 64, TMP_UB_SIZE = 8 * 1024, TMP_UB_OFFSET = TOTAL_VEC_LOCAL_SIZE,
    TOTAL_L0A_SIZE = sim::kThisChip.bytes_of(sim::Space::kL0a),
    TOTAL_L0B_SIZE = sim::kThisChip.bytes_of(sim::Space::kL0b),
    TOTAL_L0C_SIZE = sim::kThisChip.bytes_of(sim::Space::kL0c),
    TOTAL_L1_SIZE = 512 * 1024 - (sim::kIsA5 ? 0 : 128);
// clang-format on

constexpr float DEQ_SHIFT_RIGHT_17_BIT = 1.0f / DEQ_SHIFT_LEFT_17_BIT;
constexpr uint64_t CONST_MASK_VALUE = uint64_t{1} << 63;
constexpr size_t RESERVED_WORKSPACE = 16 * 1024 * 1024;
constexpr size_t DUMP_UINTSIZE = 1024 * 1024;

enum class ReduceMode : uint8_t { REDUCE_MAX, REDUCE_MIN, REDUCE_SUM };
enum class DeQuantMode : uint8_t { DEQUANT_WITH_SINGLE_ROW, DEQUANT_WITH_MULTI_ROW };

union NotNumUnion {
  float f;
  uint32_t i;
};

union HalfUnion {
  half f;
  uint16_t i;
};

}  // namespace AscendC
