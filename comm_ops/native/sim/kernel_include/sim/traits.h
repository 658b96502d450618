// Type traits, and Ascend C's subset of the standard library.
#pragma once

#include <tuple>
#include <utility>

#include "sim/language.h"

namespace AscendC {

template <bool kValue>
using BoolInst = std::bool_constant<kValue>;
using TrueType = std::true_type;
using FalseType = std::false_type;

// Classes and not aliases, since kernels specialise them.
template <class A, class B>
struct IsSameType : std::is_same<A, B> {};
template <bool kCondition, class A, class B>
struct Conditional : std::conditional<kCondition, A, B> {};

template <class... Types>
struct Tuple {};

// The element type of a tensor. In CANN it differs from T only for TensorTrait.
template <class T>
using PrimT = T;

template <class T, class... Options>
constexpr bool SupportType() {
  return (std::is_same_v<T, Options> || ...);
}
template <auto kValue, auto... kOptions>
constexpr bool SupportEnum() {
  return ((kValue == kOptions) || ...);
}
template <class T, int... kOptions>
constexpr bool SupportBytes() {
  return ((sizeof(T) == kOptions) || ...);
}

template <class T>
constexpr bool IsHalfByteDataType() {
  return sim::kElementsPerUnit<T> == 2;
}
template <class T>
struct SizeOfBits : std::integral_constant<uint32_t, 8 * sizeof(T) / sim::kElementsPerUnit<T>> {};

namespace Std {

// clang-format off
using std::add_const, std::add_const_t, std::add_cv, std::add_cv_t, std::add_pointer,
    std::add_pointer_t, std::add_lvalue_reference, std::add_lvalue_reference_t,
    std::add_rvalue_reference, std::add_rvalue_reference_t, std::add_volatile, std::add_volatile_t,
    std::remove_const, std::remove_const_t, std::remove_cv, std::remove_cv_t, std::remove_extent,
    std::remove_extent_t, std::remove_pointer, std::remove_pointer_t, std::remove_reference,
    std::remove_reference_t, std::remove_volatile, std::remove_volatile_t, std::decay, std::decay_t,
    std::conditional, std::conditional_t, std::enable_if, std::enable_if_t,
    std::integral_constant, std::bool_constant, std::false_type, std::true_type,
    std::is_array, std::is_array_v, std::is_base_of, std::is_base_of_v, std::is_class,
    std::is_class_v, std::is_const, std::is_const_v, std::is_convertible, std::is_convertible_v,
    std::is_function, std::is_function_v, std::is_integral, std::is_integral_v, std::is_pointer,
    std::is_pointer_v, std::is_reference, std::is_reference_v, std::is_same, std::is_same_v,
    std::is_union, std::is_union_v, std::is_void, std::is_void_v,
    std::declval, std::forward, std::move, std::index_sequence, std::make_index_sequence,
    std::tuple, std::tuple_element, std::tuple_size, std::tuple_size_v, std::make_tuple, std::tie,
    std::get, std::ignore;
// clang-format on

template <class T>
using remove_cvref_t = std::remove_cv_t<std::remove_reference_t<T>>;
template <size_t kValue>
using Int = std::integral_constant<size_t, kValue>;
template <class A, class B>
using IsSame = std::bool_constant<std::is_same_v<A, B>>;

template <class T, class... Options>
constexpr bool is_one_of_v = SupportType<T, Options...>();
template <class T, class... Options>
using is_one_of = std::bool_constant<is_one_of_v<T, Options...>>;

// As in CANN, half counts and bfloat16_t does not.
template <class T>
constexpr bool is_floating_point_v =
    is_one_of_v<std::remove_cv_t<T>, half, float, double, long double>;
template <class T>
using is_floating_point = std::bool_constant<is_floating_point_v<T>>;

// As in CANN, and unlike in std, the second wins a tie or a comparison with NaN.
template <class A, class B>
constexpr std::common_type_t<A, B> min(A a, B b) {
  COMM_OPS_CANN_REQUIRES(COMM_OPS_AS_CANN >= 900 || std::is_same_v<A, B>,
                         "Std::min needs two values of one type");
  return a < b ? a : b;
}
template <class A, class B>
constexpr std::common_type_t<A, B> max(A a, B b) {
  COMM_OPS_CANN_REQUIRES(COMM_OPS_AS_CANN >= 900 || std::is_same_v<A, B>,
                         "Std::max needs two values of one type");
  return a > b ? a : b;
}
template <class T>
constexpr T abs(T value) {
  return value < T(0) ? T(-value) : value;
}
template <class T>
T sqrt(T value) {
  return static_cast<T>(__builtin_sqrtl(value));
}
template <class A, class B>
constexpr auto ceil_division(A a, B b) {
  return (a + b - 1) / b;
}
template <class A, class B>
constexpr auto ceil_align(A a, B b) {
  return ceil_division(a, b) * b;
}

}  // namespace Std

}  // namespace AscendC
