#include "log/log.h"
#include "register/tilingdata_base.h"
#include "util/math_util.h"

namespace optiling {

size_t TilingDef::AddValue(const char* type, const char* name, const void* value,
                           size_t element_bytes, size_t count) {
  const size_t offset = Ops::Base::CeilAlign(end_, element_bytes);
  const size_t bytes = element_bytes * std::max<size_t>(count, 1);
  const ptrdiff_t in_object = static_cast<const char*>(value) - reinterpret_cast<char*>(this);
  fields_.push_back({type, name, count, bytes, offset, in_object, false});
  end_ = offset + bytes;
  return fields_.size() - 1;
}

size_t TilingDef::AddStructure(const char* type, const char* name, const TilingDef& value) {
  constexpr size_t kWord = 8;
  const size_t index = AddValue(type, name, &value, kWord, value.GetDataSize() / kWord);
  fields_[index].count = 0;
  fields_[index].is_structure = true;
  return index;
}

const TilingDef& TilingDef::NestedStructure(const Field& field) const {
  return *reinterpret_cast<const TilingDef*>(reinterpret_cast<const char*>(this) + field.in_object);
}

void TilingDef::SaveToBuffer(void* buffer, size_t capacity) const {
  if (buffer_ != nullptr) return;  // as in CANN, since the setters have written it
  if (buffer == nullptr || capacity < GetDataSize()) {
    COMM_OPS_LOG(kError, "%s needs %zu bytes, but SaveToBuffer got %zu", class_name_, GetDataSize(),
                 buffer == nullptr ? 0 : capacity);
    return;
  }
  for (const Field& field : fields_) {
    char* to = static_cast<char*>(buffer) + field.offset;
    if (field.is_structure) {
      NestedStructure(field).SaveToBuffer(to, field.bytes);
    } else {
      std::memcpy(to, PlaceOf(&field - fields_.data()), field.bytes);
    }
  }
}

void TilingDef::SetDataPtr(void* buffer) {
  buffer_ = static_cast<uint8_t*>(buffer);
  for (const Field& field : fields_) {
    if (!field.is_structure) continue;
    const_cast<TilingDef&>(NestedStructure(field)).SetDataPtr(buffer_ + field.offset);
  }
}

void TilingDef::WriteThrough(size_t index) const {
  if (buffer_ == nullptr) return;
  const Field& field = fields_[index];
  std::memcpy(buffer_ + field.offset, reinterpret_cast<const char*>(this) + field.in_object,
              field.bytes);
}

void* TilingDef::PlaceOf(size_t index) const {
  const Field& field = fields_[index];
  if (buffer_ != nullptr) return buffer_ + field.offset;
  return const_cast<char*>(reinterpret_cast<const char*>(this)) + field.in_object;
}

}  // namespace optiling
