#include "sim/high_level/mathematics.h"

#include "high_level/routine.h"

namespace comm_ops::sim {
namespace {

float logistic(float x) { return 1 / (1 + std::exp(-x)); }

// The approximation by tanh, which is what CANN documents.
float gelu(float x) { return x * logistic(1.59576912f * (x + 0.044715f * x * x * x)); }

float parabolic_gelu(float x) {
  const float clipped = smaller(std::fabs(0.7071f * x), 1.769f) - 1.769f;
  return x * (std::copysign(0.5f - 0.1444f * clipped * clipped, x) + 0.5f);
}

float exp_by_series(float x, int terms) {
  if (!std::isfinite(x)) return std::exp(x);
  const float whole = std::floor(x);
  float sum = 1, term = 1;
  for (int i = 1; i <= terms; ++i) sum += term *= (x - whole) / i;
  return sum * std::exp(whole);
}

double digamma(double x) {
  if (x == 0) return -1 / x;
  if (x < 0) return x == std::floor(x) ? NAN : digamma(1 - x) - M_PI / std::tan(M_PI * x);
  double shift = 0;
  for (; x < 10; ++x) shift += 1 / x;
  const double square = 1 / (x * x);
  return std::log(x) - 0.5 / x - square * (1. / 12 - square * (1. / 120 - square / 252)) - shift;
}

// std::lgamma stores the sign in a global, which the ranks' threads would share.
float log_gamma(float x) {
  int sign;
  return lgammaf_r(x, &sign);
}

int64_t whole_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1, square = base;
  for (uint64_t bits = exponent; bits != 0; bits /= 2, square *= square) {
    if (bits % 2) result *= square;
  }
  return result;
}

enum Trait : uint8_t {
  kPlain = 0,
  kOwnType = 1,     // the slices hold the source's type, not floats
  kReuses = 2,      // with isReuseSource, a float source stands in for one slice
  kIdleSlice = 4,   // for floats, the slice is measured but never written
  kPacked = 8,      // see Slicing
  kEarlyStore = 16  // the destination is scratch, unless halves are widened into slices
};

struct Recipe {
  Function function;
  // How many slices CANN's version cuts its scratch into.
  uint8_t slices_for_halves;
  uint8_t slices_for_floats;
  uint8_t traits;
  float (*compute)(float a, float b, float scalar);
};

#define OF(expression)                                                               \
  []([[maybe_unused]] float a, [[maybe_unused]] float b, [[maybe_unused]] float s) { \
    return static_cast<float>(expression);                                           \
  }

const Recipe kRecipes[] = {
    {Function::kAcos, 3, 2, kPlain, OF(std::acos(a))},
    {Function::kAcosh, 2, 1, kPlain, OF(std::acosh(a))},
    {Function::kAsin, 3, 2, kPlain, OF(std::asin(a))},
    {Function::kAsinh, 3, 3, kPlain, OF(std::asinh(a))},
    {Function::kAtan, 6, 5, kPlain, OF(std::atan(a))},
    {Function::kAtanh, 2, 1, kPlain, OF(std::atanh(a))},
    {Function::kAxpy, 2, 0, kPlain, OF(a * s + b)},
    {Function::kCeil, 1, 1, kIdleSlice, OF(std::ceil(a))},
    {Function::kClampMax, 0, 0, kPlain, OF(smaller(a, s))},
    {Function::kClampMin, 0, 0, kPlain, OF(larger(a, s))},
    {Function::kCos, 4, 3, kReuses, OF(std::cos(a))},
    {Function::kCosh, 3, 2, kPlain, OF(std::cosh(a))},
    {Function::kDigamma, 8, 7, kReuses, OF(digamma(a))},
    {Function::kErf, 4, 3, kPlain, OF(std::erf(a))},
    {Function::kErfc, 6, 5, kPlain, OF(std::erfc(a))},
    {Function::kExpBySeries, 4, 3, kReuses, OF(exp_by_series(a, s))},
    {Function::kFasterGelu, 1, 1, kOwnType, OF(a * logistic(1.702f * a))},
    {Function::kFasterGeluV2, 3, 3, kOwnType, OF(parabolic_gelu(a))},
    {Function::kFloor, 1, 0, kPlain, OF(std::floor(a))},
    {Function::kFmod, 4, 1, kIdleSlice | kEarlyStore, OF(std::fmod(a, b))},
    {Function::kFrac, 2, 0, kPlain, OF(a - std::trunc(a))},
    {Function::kGeGlu, 2, 0, kPacked | kEarlyStore, OF(a * gelu(b))},
    {Function::kGelu, 2, 2, kOwnType, OF(gelu(a))},
    {Function::kLgamma, 13, 8, kReuses, OF(log_gamma(a))},
    {Function::kLog, 0, 0, kPlain, OF(std::log(a))},
    {Function::kLog10, 0, 0, kPlain, OF(std::log10(a))},
    {Function::kLog2, 1, 0, kPlain, OF(std::log2(a))},
    {Function::kPower, 7, 4, kPlain, OF(std::pow(a, b))},
    {Function::kPowerOfScalar, 7, 5, kPlain, OF(std::pow(s, a))},
    {Function::kPowerToScalar, 7, 5, kPlain, OF(std::pow(a, s))},
    {Function::kReGlu, 3, 0, kEarlyStore, OF(a * larger(b, 0.0f))},
    {Function::kRound, 1, 0, kPlain, OF(std::nearbyint(a))},
    {Function::kSigmoid, 1, 1, kOwnType, OF(logistic(a))},
    {Function::kSign, 3, 3, kOwnType, OF((a > 0) - (a < 0))},
    {Function::kSin, 4, 3, kReuses, OF(std::sin(a))},
    {Function::kSinh, 2, 1, kPlain, OF(std::sinh(a))},
    {Function::kSwiGlu, 3, 0, kPacked | kEarlyStore, OF(a * (b * logistic(s * b)))},
    {Function::kSwish, 0, 0, kEarlyStore, OF(a * logistic(s * a))},
    {Function::kTan, 5, 4, kPlain, OF(std::tan(a))},
    {Function::kTanh, 2, 1, kPlain, OF(std::tanh(a))},
    {Function::kTrunc, 1, 1, kIdleSlice, OF(std::trunc(a))},
    {Function::kXor, 1, 1, kOwnType, nullptr},
};
#undef OF

bool reuses_source(const Recipe& recipe, const FunctionCall& what) {
  return what.reuses_source && (recipe.traits & kReuses) && what.a.element_bytes == sizeof(float);
}

Slicing slicing_of(const Recipe& recipe, const FunctionCall& what) {
  const bool is_short = what.a.element_bytes == 2;
  Slicing slicing = {is_short ? recipe.slices_for_halves : recipe.slices_for_floats};
  slicing.slices -= reuses_source(recipe, what);
  if (is_short && what.is_precise) {
    ++slicing.slices;
  } else if (recipe.traits & kOwnType) {
    slicing.element_bytes = what.a.element_bytes;
  }
  slicing.is_packed = recipe.traits & kPacked;
  slicing.unused = (recipe.traits & kIdleSlice) && (!is_short || what.function == Function::kFmod);
  switch (what.function) {
    case Function::kAxpy:
      if (is_short && what.target.type == ElementType::kFloat) slicing.slices = 1;
      break;
    case Function::kExpBySeries:
    case Function::kGeGlu:
    case Function::kSigmoid:
    case Function::kSwiGlu:
      slicing.granule = per_block(what.a);
      break;
    case Function::kPower:
    case Function::kPowerOfScalar:
    case Function::kPowerToScalar:
      if (is_floating(what.a.type)) slicing.reserved = kRepeatBytes;
      if (!is_floating(what.a.type)) slicing.slices += 2;
      break;
    default:
      break;
  }
  return slicing;
}

void check_early_store(Routine& routine, const Recipe& recipe, const FunctionCall& what) {
  const bool is_widened = what.a.element_bytes == 2 && recipe.slices_for_halves > 0;
  if (!(recipe.traits & kEarlyStore) || is_widened || routine.core.machine->is_a5()) return;
  const size_t bytes = size_t{what.count} * what.a.element_bytes;
  routine.require_apart(what.target, what.a, bytes);
  // ReGlu needs its gate for the first step only.
  if (what.b.present() && what.function != Function::kReGlu) {
    routine.require_apart(what.target, what.b, bytes);
  }
}

// The documents call the result invalid for inputs outside these magnitudes.
struct Domain {
  Function function;
  const char* range;
  // Beyond it, CANN's range reduction loses digits. The others are formulas that hold anywhere.
  Severity severity;
  bool (*holds)(float x);
};

constexpr bool fits_half(float x) { return -65504 <= x && x <= 65504; }
constexpr bool is_sine(float x) { return -1 <= x && x <= 1; }

const Domain kDomains[] = {
    {Function::kSin, "[-65504, 65504]", Severity::kError, fits_half},
    {Function::kCos, "[-65504, 65504]", Severity::kError, fits_half},
    {Function::kTan, "[-65504, 65504]", Severity::kError, fits_half},
    {Function::kAsin, "[-1, 1]", Severity::kWarning, is_sine},
    {Function::kAcos, "[-1, 1]", Severity::kWarning, is_sine},
    {Function::kAsinh, "[-65504, 65504]", Severity::kWarning, fits_half},
    {Function::kAcosh, "[1, 65504]", Severity::kWarning,
     [](float x) { return x >= 1 && fits_half(x); }},
    {Function::kAtanh, "magnitudes of 0.001 to 0.99", Severity::kWarning,
     [](float x) { return x == 0 || (std::fabs(x) > 0.001f && std::fabs(x) < 0.99f); }},
};

// Padding does not count, and neither does what is not finite, whose result is no number anyway.
void check_domain(Routine& routine, Function function, const Reals& values) {
  for (const Domain& domain : kDomains) {
    if (domain.function != function) continue;
    const auto stray = std::find_if(values.begin(), values.end(), [&](const Real& each) {
      return each.garbage == 0 && std::isfinite(each.value) && !domain.holds(each.value);
    });
    if (stray == values.end()) return;
    routine.core.report(
        domain.severity, "out-of-range", routine.call,
        format("element %td of the source of %s is %g, but CANN's result is valid "
               "only for %s",
               stray - values.begin(), routine.call.api, stray->value, domain.range));
  }
}

void apply_to_integers(Routine& routine, const FunctionCall& what) {
  const Grid all = flat(what.count);
  Words a = routine.load_words(what.a, all);
  const Words b = what.b.present() ? routine.load_words(what.b, all)
                                   : Words(a.size(), static_cast<int64_t>(what.scalar));
  for (size_t i = 0; i < a.size(); ++i) {
    const int64_t x = a[i].value, y = b[i].value;
    a[i] = {what.function == Function::kXor             ? x ^ y
            : what.function == Function::kPowerOfScalar ? whole_power(y, x)
                                                        : whole_power(x, y),
            garbage_of(a[i], b[i])};
  }
  routine.store_words(what.target, all, a);
}

}  // namespace

void apply_function(const Call& call, const FunctionCall& what) {
  if (this_core().is_cube) return;
  const Recipe& recipe = *std::find_if(std::begin(kRecipes), std::end(kRecipes),
                                       [&](auto& each) { return each.function == what.function; });
  Routine routine(call);
  routine.use_scratch_slices(what.scratch, slicing_of(recipe, what), what.count);
  if (reuses_source(recipe, what)) routine.reuse(what.a, what.count * sizeof(float));
  check_early_store(routine, recipe, what);
  if (!is_floating(what.a.type)) return apply_to_integers(routine, what);

  const Grid all = flat(what.count);
  Reals a = routine.load(what.a, all);
  // These have read their source for the last time when they first write to the scratch.
  if (what.function == Function::kSigmoid ||
      (what.function == Function::kTanh && what.a.type == ElementType::kFloat)) {
    routine.let_scratch_be_last_operand();
  }
  check_domain(routine, what.function, a);
  const Reals b = what.b.present() ? routine.load(what.b, all) : Reals(a.size());
  for (size_t i = 0; i < a.size(); ++i) {
    a[i] = {recipe.compute(a[i].value, b[i].value, what.scalar), garbage_of(a[i], b[i])};
  }
  routine.store(what.target, all, a);
}

}  // namespace comm_ops::sim
