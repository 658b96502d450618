// Tiling data defined with macros: a class with setters on the host, from which the build
// generates the plain structure that the kernel reads.
#pragma once

#include <cstring>
#include <vector>

#include "comm_ops_chip/as_cann.h"
#include "register/op_impl_registry.h"

namespace optiling {

// Fields are serialised in order, each at its natural alignment; structures align to 8 bytes.
class TilingDef {
 public:
  struct Field {
    const char* type;
    const char* name;
    size_t count;         // 0 unless an array
    size_t bytes;         // serialised
    size_t offset;        // serialised
    ptrdiff_t in_object;  // where the value is kept; relative, so that copies stay valid
    bool is_structure;
  };

  size_t GetDataSize() const { return (end_ + 7) / 8 * 8; }
  void SaveToBuffer(void* buffer, size_t capacity) COMM_OPS_LAX_CONST;
  // From now on, setters write to `buffer` too, and arrays are kept there.
  void SetDataPtr(void* buffer);
  const char* GetTilingClassName() const { return class_name_; }
  const std::vector<Field>& GetFieldInfo() const { return fields_; }
  const TilingDef& NestedStructure(const Field& field) const;

 protected:
  explicit TilingDef(const char* class_name) : class_name_(class_name) {}
  size_t AddValue(const char* type, const char* name, const void* value, size_t element_bytes,
                  size_t count);
  size_t AddStructure(const char* type, const char* name, const TilingDef& value);
  void WriteThrough(size_t field) const;
  // Where the field's value is: in the buffer if there is one, or else in this object.
  void* PlaceOf(size_t field) const;

 private:
  const char* class_name_;
  std::vector<Field> fields_;
  size_t end_ = 0;
  uint8_t* buffer_ = nullptr;
};

}  // namespace optiling

#define BEGIN_TILING_DATA_DEF(class_name)                \
  class class_name : public ::optiling::TilingDef {      \
   public:                                               \
    class_name() : ::optiling::TilingDef(#class_name) {} \
    explicit class_name(void* buffer) : class_name() {   \
      if (buffer != nullptr) SetDataPtr(buffer);         \
    }

#define TILING_DATA_FIELD_DEF(type, name)                  \
 public:                                                   \
  void set_##name(type value) {                            \
    name##_ = value;                                       \
    WriteThrough(name##_field_);                           \
  }                                                        \
  type get_##name() COMM_OPS_LAX_CONST { return name##_; } \
                                                           \
 private:                                                  \
  type name##_ = {};                                       \
  size_t name##_field_ = AddValue(#type, #name, &name##_, sizeof(type), 0);

#define TILING_DATA_FIELD_DEF_ARR(type, count, name)                                           \
 public:                                                                                       \
  void set_##name(const type* values) { std::memmove(get_##name(), values, sizeof(name##_)); } \
  type* get_##name() { return static_cast<type*>(PlaceOf(name##_field_)); }                    \
                                                                                               \
 private:                                                                                      \
  type name##_[count] = {};                                                                    \
  size_t name##_field_ = AddValue(#type, #name, name##_, sizeof(type), count);

#define TILING_DATA_FIELD_DEF_STRUCT(type, name) \
 public:                                         \
  type name;                                     \
                                                 \
 private:                                        \
  size_t name##_field_ = AddStructure(#type, #name, name);

#define END_TILING_DATA_DEF \
  }                         \
  ;

// `name` is an operator type, or an operator type, an underscore and a tiling key.
#define REGISTER_TILING_DATA_CLASS(name, class_name)                                    \
  [[maybe_unused]] static const bool COMM_OPS_UNIQUE(comm_ops_tiling_class_) =          \
      ::comm_ops::host::RegisterTilingDef(::comm_ops::host::LibraryRegistry(), #name,   \
                                          []() -> const ::optiling::TilingDef& {        \
                                            static const class_name comm_ops_prototype; \
                                            return comm_ops_prototype;                  \
                                          });
