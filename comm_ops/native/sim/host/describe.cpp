// The JSON that comm_ops/build/sim_opdef.py reads.
#include <fstream>
#include <sstream>

#include "graph/utils/type_utils.h"
#include "host/prototype.h"
#include "host/registry.h"
#include "register/tilingdata_base.h"

namespace comm_ops::host {
namespace {

constexpr int kFormatVersion = 1;

std::string Text(const std::string& text) {
  std::string quoted = "\"";
  for (unsigned char letter : text) {
    char escape[8];
    std::snprintf(escape, sizeof escape, "\\u%04x", letter);
    const bool plain = letter >= ' ' && letter != '"' && letter != '\\';
    quoted += plain ? std::string(1, static_cast<char>(letter)) : escape;
  }
  return quoted + '"';
}

std::string Flag(bool value) { return value ? "true" : "false"; }

std::string Real(float value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  std::ostringstream text;
  text.precision(7);
  text << std::scientific << value;
  return text.str();
}

template <typename Items, typename Format>
std::string List(const Items& items, Format format) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + format(item);
  return "[" + text + "]";
}

std::string Object(std::initializer_list<std::pair<const char*, std::string>> members) {
  std::string text =
      List(members, [](const auto& member) { return Text(member.first) + ": " + member.second; });
  text.front() = '{';
  text.back() = '}';
  return text;
}

std::string DescribeTensor(const ops::OpParamDef& tensor) {
  using ge::TypeUtils;
  const char* const kForms[] = {"tensor", "scalar", "scalar_list", "array"};
  const auto type_name = [](auto type) { return Text(TypeUtils::DataTypeToSerialString(type)); };
  return Object({
      {"name", Text(tensor.name)},
      {"optional", Flag(tensor.presence == ops::OPTIONAL)},
      {"types", List(tensor.types, type_name)},
      {"formats", List(tensor.formats,
                       [](auto format) { return Text(TypeUtils::FormatToSerialString(format)); })},
      {"is_list", Flag(tensor.presence == ops::DYNAMIC)},
      {"passed_as", Text(kForms[static_cast<int>(tensor.form)])},
      {"has_computed_shape", Flag(tensor.has_computed_shape)},
      {"kernel_types", List(tensor.kernel_types, type_name)},
      {"unsupported", Text(tensor.unsupported)},
  });
}

std::string DefaultOf(const ops::OpAttrDef& attribute) {
  if (attribute.kind == "bool") return Flag(attribute.default_integer != 0);
  if (attribute.kind == "int") return std::to_string(attribute.default_integer);
  if (attribute.kind == "float") return Real(attribute.default_real);
  if (attribute.kind == "str") return Text(attribute.default_text);
  if (attribute.kind == "listFloat") return List(attribute.default_reals, Real);
  if (attribute.kind == "listBool") return List(attribute.default_flags, Flag);
  return List(attribute.default_integers, [](int64_t value) { return std::to_string(value); });
}

std::string DescribeAttribute(const ops::OpAttrDef& attribute) {
  if (attribute.kind.empty()) {
    throw std::invalid_argument("attribute " + attribute.name + " has no type, such as Int()");
  }
  if (attribute.kind == "listListInt") {
    throw std::invalid_argument("attribute " + attribute.name +
                                " is a ListListInt, which no aclnn call can pass");
  }
  return Object({{"name", Text(attribute.name)},
                 {"kind", Text(attribute.kind)},
                 {"optional", Flag(!attribute.required)},
                 {"default", DefaultOf(attribute)}});
}

std::string DescribeConfig(const ops::OpDef& definition, const std::string& soc) {
  const Prototype prototype = PrototypeOn(definition, soc);
  const auto first_output = prototype.tensors.begin() + prototype.input_count;
  const auto setting = [&](const char* key) {
    const auto& settings = definition.ai_core.configs.at(soc).settings;
    return Text(settings.count(key) != 0 ? settings.at(key) : "");
  };
  return Object({
      {"soc", Text(soc)},
      {"inputs", List(std::vector(prototype.tensors.begin(), first_output), DescribeTensor)},
      {"outputs", List(std::vector(first_output, prototype.tensors.end()), DescribeTensor)},
      {"kernel_file", setting("opFile.value")},
      {"kernel_name", setting("opInterface.value")},
  });
}

std::string DescribeOperator(const Registry& registry, const ops::OpDef& definition) {
  return Object({
      {"op_type", Text(definition.op_type)},
      {"attributes", List(definition.attributes, DescribeAttribute)},
      {"groups", List(definition.mc2.groups, Text)},
      {"has_tiling", Flag(registry.TilingOf(definition).tiling != nullptr)},
      {"configs", List(definition.ai_core.configs,
                       [&](const auto& entry) { return DescribeConfig(definition, entry.first); })},
  });
}

std::string DescribeTilingClass(const optiling::TilingDef& tiling) {
  const auto describe_field = [&](const optiling::TilingDef::Field& field) {
    return Object({
        {"name", Text(field.name)},
        {"type", Text(field.type)},
        {"count", std::to_string(field.count)},
        {"structure",
         field.is_structure ? DescribeTilingClass(tiling.NestedStructure(field)) : "null"},
    });
  };
  return Object({{"name", Text(tiling.GetTilingClassName())},
                 {"fields", List(tiling.GetFieldInfo(), describe_field)}});
}

}  // namespace

int WriteRegistry(const Registry* registry, const char* path) {
  const auto describe_operator = [&](const auto& entry) {
    return DescribeOperator(*registry, entry.second());
  };
  const auto describe_class = [](const auto& entry) {
    return Object({{"name", Text(entry.first)}, {"layout", DescribeTilingClass(entry.second())}});
  };
  try {
    std::ofstream file(path);
    file << Object({{"format", std::to_string(kFormatVersion)},
                    {"operators", List(registry->definitions, describe_operator)},
                    {"tiling_classes", List(registry->tiling_classes, describe_class)}});
    if (!file.flush()) throw std::runtime_error(std::string("cannot write ") + path);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

}  // namespace comm_ops::host
