// Attributes and fixed scalars that are lists.
#pragma once

#include <sstream>
#include <type_traits>

#include "checks.h"
#include "comm_ops/signature.h"

namespace comm_ops::cpu {

template <class Item>
std::string list_text(const std::vector<Item>& items) {
  std::ostringstream text;
  text.precision(9);  // tells any two floats apart
  for (const Item& item : items) text << (&item == items.data() ? "" : ", ") << +item;
  return "[" + text.str() + "]";
}

template <class Item>
void add_list(Signature& signature, const char* name, const std::vector<Item>& items) {
  if constexpr (std::is_floating_point_v<Item>) {
    signature.text(name, list_text(items));
  } else {
    const std::vector<int64_t> integers(items.begin(), items.end());
    signature.integers(name, integers.data(), integers.size());
  }
}

template <class Handle>
using ItemsOf = std::decay_t<decltype(unwrap(std::declval<const Handle*>())->values)>;

template <class Handle>
void require_list(const char* name, const Handle* value,
                  std::initializer_list<std::optional<ItemsOf<Handle>>> allowed) {
  const auto given = value ? std::optional(unwrap(value)->values) : std::nullopt;
  if (std::count(allowed.begin(), allowed.end(), given)) return;
  require_not_null(name, value);
  std::string choices;
  for (const auto& items : allowed) {
    choices += (choices.empty() ? "" : " or ") + (items ? list_text(*items) : "NULL");
  }
  throw Error(ACLNN_ERR_PARAM_INVALID,
              name + (" must be " + choices) + ", not " + list_text(*given));
}

}  // namespace comm_ops::cpu
