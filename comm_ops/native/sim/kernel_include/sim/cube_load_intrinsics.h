// The compiler's own names for the instructions of cube_loads.h. A pointer into one of the Cube's
// memories is an offset there, and the name says which memory.
#pragma once

#include "sim/cube_loads.h"

enum addr_cal_mode_t { inc, dec };

namespace comm_ops::sim {

template <class T>
View view_in(Space space, const T* pointer) {
  if (space != Space::kGm) {
    pointer = reinterpret_cast<T*>(local_data(space, reinterpret_cast<uintptr_t>(pointer)));
  }
  return view_of(const_cast<T*>(pointer), space);
}

// An intrinsic whose name ends in _s4 takes any pointer, and means int4.
template <class Named, class T>
using ElementOf = std::conditional_t<std::is_void_v<Named>, T, Named>;

}  // namespace comm_ops::sim

#define COMM_OPS_SIM_HERE AscendC::sim::Site site = AscendC::sim::Site()
#define COMM_OPS_SIM_VIEWS(Element, to, from)                          \
  AscendC::sim::view_in(AscendC::sim::Space::to, (const Element*)dst), \
      AscendC::sim::view_in(AscendC::sim::Space::from, (const Element*)src)
#define COMM_OPS_SIM_RUN                                                                         \
  AscendC::sim::Narrow16 first, AscendC::sim::Narrow8 repeats, AscendC::sim::Narrow16 srcStride, \
      AscendC::sim::Narrow16 dstGap

#define COMM_OPS_SIM_LOAD(name, Named, to)                                                        \
  template <class T, class E = AscendC::sim::ElementOf<Named, T>>                                 \
  void name(T* dst, const void* src, COMM_OPS_SIM_RUN, uint8_t, bool transposes,                  \
            addr_cal_mode_t mode, COMM_OPS_SIM_HERE) {                                            \
    AscendC::sim::require_cube_type<E>();                                                         \
    AscendC::sim::load_fractals({#name, site}, COMM_OPS_SIM_VIEWS(E, to, kL1),                    \
                                {first, repeats, srcStride, dstGap, 0, mode == dec}, transposes); \
  }                                                                                               \
  template <class T>                                                                              \
  void name(T* dst, const void* src, AscendC::sim::Narrow16 first, AscendC::sim::Narrow8 repeats, \
            AscendC::sim::Narrow16 srcStride, uint8_t sid, bool transposes,                       \
            addr_cal_mode_t mode = inc, COMM_OPS_SIM_HERE) {                                      \
    name(dst, src, first, repeats, srcStride, 0, sid, transposes, mode, site);                    \
  }
COMM_OPS_SIM_LOAD(load_cbuf_to_ca, void, kL0a)
COMM_OPS_SIM_LOAD(load_cbuf_to_cb, void, kL0b)
COMM_OPS_SIM_LOAD(load_cbuf_to_ca_s4, int4b_t, kL0a)
COMM_OPS_SIM_LOAD(load_cbuf_to_cb_s4, int4b_t, kL0b)
#undef COMM_OPS_SIM_LOAD

#define COMM_OPS_SIM_LOAD(name, to)                                                          \
  template <class T>                                                                         \
  void name(T* dst, const void* src, COMM_OPS_SIM_RUN, uint8_t, addr_cal_mode_t mode,        \
            COMM_OPS_SIM_HERE) {                                                             \
    AscendC::sim::require_cube_type<T>();                                                    \
    AscendC::sim::load_fractals({#name, site}, COMM_OPS_SIM_VIEWS(T, to, kGm),               \
                                {first, repeats, srcStride, dstGap, 0, mode == dec}, false); \
  }
COMM_OPS_SIM_LOAD(load_gm_to_ca, kL0a)
COMM_OPS_SIM_LOAD(load_gm_to_cb, kL0b)
COMM_OPS_SIM_LOAD(load_gm_to_cbuf, kL1)
#undef COMM_OPS_SIM_LOAD

#define COMM_OPS_SIM_LOAD(name, Named, to)                                                 \
  template <class T, class E = AscendC::sim::ElementOf<Named, T>>                          \
  void name(T* dst, const void* src, COMM_OPS_SIM_RUN, bool descends,                      \
            AscendC::sim::Narrow16 fractalGap, COMM_OPS_SIM_HERE) {                        \
    AscendC::sim::require_cube_type<E>();                                                  \
    AscendC::sim::load_squares({#name, site}, COMM_OPS_SIM_VIEWS(E, to, kL1),              \
                               {first, repeats, srcStride, dstGap, fractalGap, descends}); \
  }
COMM_OPS_SIM_LOAD(load_cbuf_to_ca_transpose, void, kL0a)
COMM_OPS_SIM_LOAD(load_cbuf_to_cb_transpose, void, kL0b)
COMM_OPS_SIM_LOAD(load_cbuf_to_cb_transpose_s4, int4b_t, kL0b)
#undef COMM_OPS_SIM_LOAD

#define COMM_OPS_SIM_LOAD(name, Named, to)                                                         \
  template <class T, class E = AscendC::sim::ElementOf<Named, T>>                                  \
  void name(T* dst, const void* src, uint16_t columns, uint16_t rows, uint16_t firstColumn,        \
            uint16_t firstRow, uint8_t strideW, uint8_t strideH, uint8_t filterW, uint8_t filterH, \
            uint8_t dilationW, uint8_t dilationH, bool isWide, bool isTall, bool transposes,       \
            bool usesRightMap, uint16_t channels, COMM_OPS_SIM_HERE) {                             \
    AscendC::sim::require_cube_type<E>();                                                          \
    const uint8_t filter[8] = {strideW, strideH, filterW, filterH, dilationW, dilationH};          \
    AscendC::sim::load_patches(                                                                    \
        {#name, site}, COMM_OPS_SIM_VIEWS(E, to, kL1),                                             \
        {channels, columns, rows, firstColumn, firstRow, AscendC::sim::bits_of(filter), isWide,    \
         isTall, transposes, usesRightMap});                                                       \
  }
COMM_OPS_SIM_LOAD(img2colv2_cbuf_to_ca, void, kL0a)
COMM_OPS_SIM_LOAD(img2colv2_cbuf_to_cb, void, kL0b)
COMM_OPS_SIM_LOAD(img2colv2_cbuf_to_ca_s4, int4b_t, kL0a)
#undef COMM_OPS_SIM_LOAD

#define COMM_OPS_SIM_REGISTER(name, which)                                                   \
  inline void name(uint64_t bits, COMM_OPS_SIM_HERE) {                                       \
    AscendC::sim::set_load_register({#name, site}, AscendC::sim::LoadRegister::which, bits); \
  }
COMM_OPS_SIM_REGISTER(set_fmatrix, kLeftMap)
COMM_OPS_SIM_REGISTER(set_fmatrix_b, kRightMap)
COMM_OPS_SIM_REGISTER(set_padding, kPadding)
COMM_OPS_SIM_REGISTER(set_l3d_rpt, kRepeat)
COMM_OPS_SIM_REGISTER(set_l1_3d_size, kBoundary)
#undef COMM_OPS_SIM_REGISTER

// `shape` packs the repeats, the blocks of each and the gap, 16 bits apart.
#define COMM_OPS_SIM_FILL(name, to)                                                        \
  template <class Value>                                                                   \
  void name(const void* dst, uint64_t shape, Value value, COMM_OPS_SIM_HERE) {             \
    namespace sim = AscendC::sim;                                                          \
    static_assert(sizeof(Value) == 2 || sizeof(Value) == 4, #name " takes 16 or 32 bits"); \
    sim::fill_blocks({#name, site}, sim::view_in(sim::Space::to, (const Value*)dst),       \
                     uint16_t(shape), uint16_t(shape >> 16), uint16_t(shape >> 32),        \
                     sim::pattern_of(value));                                              \
  }
COMM_OPS_SIM_FILL(create_cbuf_matrix, kL1)
COMM_OPS_SIM_FILL(create_cbuf_matrix_bf16, kL1)
COMM_OPS_SIM_FILL(create_ca_matrix, kL0a)
COMM_OPS_SIM_FILL(create_ca_matrix_bf16, kL0a)
COMM_OPS_SIM_FILL(create_cb_matrix, kL0b)
COMM_OPS_SIM_FILL(create_cb_matrix_bf16, kL0b)
#undef COMM_OPS_SIM_FILL

#define COMM_OPS_SIM_ND_TO_NZ(name, Element)                                        \
  template <class T>                                                                \
  void name(T* dst, const void* src, uint8_t, AscendC::sim::Narrow16 matrices,      \
            AscendC::sim::Narrow16 rows, AscendC::sim::Narrow16 columns,            \
            AscendC::sim::Narrow16 srcMatrix, AscendC::sim::Narrow16 srcRow,        \
            AscendC::sim::Narrow16 dstStrip, AscendC::sim::Narrow16 dstRow,         \
            AscendC::sim::Narrow16 dstMatrix, COMM_OPS_SIM_HERE) {                  \
    AscendC::sim::copy_to_strips(                                                   \
        {#name, site}, COMM_OPS_SIM_VIEWS(Element, kL1, kGm),                       \
        {matrices, rows, columns, srcMatrix, srcRow, dstMatrix, dstStrip, dstRow}); \
  }
COMM_OPS_SIM_ND_TO_NZ(copy_gm_to_cbuf_multi_nd2nz_b8, uint8_t)
COMM_OPS_SIM_ND_TO_NZ(copy_gm_to_cbuf_multi_nd2nz_b16, uint16_t)
COMM_OPS_SIM_ND_TO_NZ(copy_gm_to_cbuf_multi_nd2nz_b32s, uint32_t)
#undef COMM_OPS_SIM_ND_TO_NZ

#define COMM_OPS_SIM_BLOCKS                                                                   \
  AscendC::sim::Narrow16 count, AscendC::sim::Narrow16 length, AscendC::sim::Narrow16 srcGap, \
      AscendC::sim::Narrow16 dstGap

template <class T>
void copy_gm_to_cbuf(T* dst, const void* src, uint8_t, COMM_OPS_SIM_BLOCKS, pad_t padding,
                     COMM_OPS_SIM_HERE) {
  const AscendC::sim::Call call = {"copy_gm_to_cbuf", site};
  if (padding != PAD_NONE) {
    AscendC::sim::fail_core(call, "unsupported",
                            "copy_gm_to_cbuf pads channels for a convolution, which the simulator "
                            "does not support; it takes only PAD_NONE");
  }
  AscendC::sim::copy_aligned(call, COMM_OPS_SIM_VIEWS(uint8_t, kL1, kGm),
                             {count, length, srcGap, dstGap});
}

template <class T>
void copy_cbuf_to_gm(T* dst, const void* src, uint8_t, COMM_OPS_SIM_BLOCKS, COMM_OPS_SIM_HERE) {
  AscendC::sim::copy_aligned({"copy_cbuf_to_gm", site}, COMM_OPS_SIM_VIEWS(uint8_t, kGm, kL1),
                             {count, length, srcGap, dstGap});
}

template <class T>
void copy_cbuf_to_fbuf(T* dst, const void* src, COMM_OPS_SIM_BLOCKS, COMM_OPS_SIM_HERE) {
  AscendC::sim::copy_aligned({"copy_cbuf_to_fbuf", site},
                             COMM_OPS_SIM_VIEWS(uint64_t, kFixpipe, kL1),
                             {count, length, srcGap, dstGap});
}

template <class T>
void copy_cbuf_to_bt(uint64_t dst, const T* src, uint16_t converts, COMM_OPS_SIM_BLOCKS,
                     COMM_OPS_SIM_HERE) {
  namespace sim = AscendC::sim;
  sim::copy_aligned({"copy_cbuf_to_bt", site}, sim::view_in(sim::Space::kBias, (const float*)dst),
                    converts ? sim::view_in(sim::Space::kL1, (const half*)src)
                             : sim::view_in(sim::Space::kL1, (const float*)src),
                    {count, length, srcGap, dstGap});
}

#undef COMM_OPS_SIM_BLOCKS
#undef COMM_OPS_SIM_RUN
#undef COMM_OPS_SIM_VIEWS
#undef COMM_OPS_SIM_HERE
