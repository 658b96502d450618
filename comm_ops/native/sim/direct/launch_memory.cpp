#include "direct/launch_memory.h"

#include <algorithm>
#include <cstring>

#include "caller/caller_memory.h"
#include "core/machine.h"
#include "core/territories.h"

namespace comm_ops::direct {
namespace {

// aclrtMalloc rounds a size up to this.
constexpr uint64_t kAllocationUnit = 32;

uintptr_t start_of(const sim::GlobalBuffer& buffer) {
  return reinterpret_cast<uintptr_t>(buffer.data);
}

bool overlaps(const sim::GlobalBuffer& buffer, uintptr_t begin, uintptr_t end) {
  return start_of(buffer) < end && begin < start_of(buffer) + std::max<size_t>(buffer.bytes, 1);
}

// One that holds the address, or else one that ends there.
std::optional<size_t> find_buffer(const std::vector<sim::GlobalBuffer>& buffers,
                                  uintptr_t address) {
  for (const uintptr_t each : {address, address - 1}) {
    for (size_t i = 0; i < buffers.size(); ++i) {
      if (buffers[i].defect.empty() && overlaps(buffers[i], each, each + 1)) return i;
    }
  }
  return std::nullopt;
}

}  // namespace

LaunchMemory::LaunchMemory(const PackedArguments& arguments, PendingLaunch& pending,
                           sim::Launch& launch)
    : pending_(pending), launch_(launch) {
  for (const sim::Description& description : descriptions_)
    described_.push_back(description.buffer);
  for (const PackedArguments::Word& word : arguments.words()) add_word(word);
  follow_described();

  for (const sim::GlobalBuffer& buffer : described_) {
    const auto is_it = [&](const sim::GlobalBuffer& argument) {
      return argument.data == buffer.data && argument.name == buffer.name;
    };
    if (std::none_of(launch.arguments.begin(), launch.arguments.end(), is_it)) {
      launch.callers_places.push_back(buffer);
    }
  }
  // The kernel may read their addresses from a table in GM.
  for (const Block& block : memory_.live_blocks()) {
    const auto is_it = [&](const Place& place) {
      return place.argument && place.block == block.begin;
    };
    if (is_described(block)) {
      memory_.set_contents(block.begin, block.end(), {}, pending.kernel);
    } else if (std::none_of(places_.begin(), places_.end(), is_it)) {
      launch.callers_places.push_back(place(block, block.begin, block.name(), std::nullopt));
    }
  }
}

// The host or an earlier launch may have filled an output or a workspace, or a part of it.
void LaunchMemory::follow_described() {
  for (size_t i = 0; i < descriptions_.size(); ++i) {
    if (!DescribedContents::follows(descriptions_[i])) continue;
    sim::GlobalBuffer& buffer = described_[i];
    const uintptr_t begin = start_of(buffer);
    Place& place = places_.emplace_back(Place{
        0, begin, buffer.bytes, std::nullopt,
        DescribedContents::instance().at_launch(descriptions_[i], begin), descriptions_[i].number});
    if (place.contents.empty())
      buffer.role = buffer.role == sim::Role::kOutput ? sim::Role::kInOut : sim::Role::kMemory;
    for (size_t index = 0; index < launch_.arguments.size(); ++index) {
      sim::GlobalBuffer& argument = launch_.arguments[index];
      if (argument.data != buffer.data || argument.name != buffer.name) continue;
      argument.role = buffer.role;
      place.argument = index;
    }
  }
}

bool LaunchMemory::is_described(const Block& block) const {
  return std::any_of(described_.begin(), described_.end(), [&](const sim::GlobalBuffer& buffer) {
    return overlaps(buffer, block.begin, block.end());
  });
}

sim::GlobalBuffer LaunchMemory::place(const Block& block, uintptr_t begin, const std::string& name,
                                      std::optional<size_t> argument) {
  const uint64_t bytes = block.end() - begin;
  places_.push_back({block.begin, begin, bytes, argument, memory_.contents_of(begin, block.end())});
  const sim::Role role =
      places_.back().contents.empty() ? sim::Role::kMemory : sim::Role::kWorkspace;
  return {name, reinterpret_cast<void*>(begin), bytes, role, -block.bytes % kAllocationUnit};
}

void LaunchMemory::add_unusable(const std::string& name, uintptr_t address, const char* defect) {
  launch_.callers_places.push_back({name, reinterpret_cast<void*>(address), 0});
  launch_.callers_places.back().defect = defect;
}

bool LaunchMemory::add_described(const PackedArguments::Word& word) {
  const std::optional<size_t> found = find_buffer(described_, word.value);
  if (!found) return false;
  const sim::GlobalBuffer& pointed = described_[*found];
  // Those that overlap, as in place, must move together.
  for (const sim::GlobalBuffer& buffer : described_) {
    if (&buffer != &pointed &&
        !overlaps(buffer, start_of(pointed), start_of(pointed) + pointed.bytes))
      continue;
    const auto is_it = [&](const sim::GlobalBuffer& argument) {
      return argument.data == buffer.data && argument.name == buffer.name;
    };
    std::vector<sim::GlobalBuffer>& arguments = launch_.arguments;
    const size_t index =
        std::find_if(arguments.begin(), arguments.end(), is_it) - arguments.begin();
    if (index == arguments.size()) arguments.push_back(buffer);
    if (&buffer == &pointed)
      relocations_.push_back({word.offset, index, word.value - start_of(buffer)});
  }
  return true;
}

// As in CANN, the kernel gets the address after the system's part.
void LaunchMemory::add_system_workspace(const PackedArguments::Word& word, const Block& block) {
  launch_.system_workspace = reinterpret_cast<void*>(word.value);
  launch_.system_workspace_bytes = std::min(kSystemWorkspaceBytes, block.end() - word.value);
  const size_t index = launch_.arguments.size();
  launch_.arguments.push_back(place(block, word.value + launch_.system_workspace_bytes,
                                    block.name(word.name) + " after the system's 16 MiB", index));
  launch_.arguments.back().role = sim::Role::kWorkspace;
  relocations_.push_back(
      {word.offset, index, kSystemWorkspaceBytes - launch_.system_workspace_bytes});
}

void LaunchMemory::add_word(const PackedArguments::Word& word) {
  if (word.value == 0) {
    launch_.arguments.push_back({word.name, nullptr});
    launch_.arguments.back().is_absent = true;
    return;
  }
  if (word.is_system_workspace) {
    if (const std::optional<size_t> found = find_buffer(described_, word.value)) {
      const sim::GlobalBuffer whole = described_[*found];
      const sim::Description description = descriptions_[*found];
      described_.erase(described_.begin() + *found);
      descriptions_.erase(descriptions_.begin() + *found);
      add_system_workspace(word, {start_of(whole), whole.bytes});
      if (!DescribedContents::follows(description)) return;
      Place& place = places_.back();
      place.contents = DescribedContents::instance().at_launch(description, place.begin);
      place.description = description.number;
      return;
    }
  }
  if (add_described(word)) return;

  const std::optional<Block> block = memory_.block_at(word.value);
  if (!block) {
    // The windows of a symmetric heap lie in territories.
    if (word.is_pointer && !sim::Territories::hold(word.value)) {
      add_unusable(word.name, word.value, "is not device memory: pass an address from aclrtMalloc");
    }
    return;
  }
  const std::string name = block->name(word.is_whole || block->variable.empty() ? word.name : "");
  if (block->is_freed) return add_unusable(name, block->begin, "aclrtFree has freed");
  if (is_described(*block)) return;
  if (word.is_system_workspace) return add_system_workspace(word, *block);

  const auto is_it = [&](const Place& place) { return place.block == block->begin; };
  const size_t known = std::find_if(places_.begin(), places_.end(), is_it) - places_.begin();
  if (known == places_.size()) {
    // A name such as "y" would mislead for the bytes that lie before y in a shared block.
    const bool is_inside = word.value != block->begin && !block->line.empty();
    launch_.arguments.push_back(
        place(*block, block->begin, is_inside ? block->name() : name, launch_.arguments.size()));
  }
  relocations_.push_back(
      {word.offset, *places_[known].argument, word.value - places_[known].begin});
}

void LaunchMemory::relocate(uint8_t* packed, uint8_t* const* buffers) const {
  for (const auto& [word, buffer, offset] : relocations_) {
    const uint8_t* const address = buffers[buffer] + offset;
    std::memcpy(packed + word, &address, sizeof address);
  }
}

void LaunchMemory::launch_started(sim::Machine& machine) {
  if (!machine.sanitizer) return;
  sim::Shadow& shadow = machine.sanitizer->shadow_of_global_memory();
  for (size_t i = 0, count = places_.size(); i < count; ++i) {
    if (!places_[i].argument) continue;
    places_[i].seen_at = start_of(machine.launch.arguments[*places_[i].argument]);
    // The program's own address stays valid.
    places_.push_back({places_[i].block,
                       places_[i].begin,
                       places_[i].bytes,
                       std::nullopt,
                       {},
                       places_[i].description});
  }
  for (const Place& place : places_) {
    if (place.bytes == 0) continue;
    by_seen_address_[place.seen_at] = &place;
    const sim::Region* region = machine.regions.holding(place.seen_at);
    if (region == nullptr || !region->starts_unwritten()) continue;
    const uintptr_t shift = place.seen_at - place.begin;
    shadow.set_content(place.seen_at, place.seen_at + place.bytes, {});
    for (const auto& [begin, stretch] : place.contents) {
      shadow.set_content(begin + shift, stretch.end + shift, stretch.content);
    }
  }
}

void LaunchMemory::touched(sim::Issued&, const sim::Touch& touch) {
  const sim::Range& range = touch.range;
  if (range.region == nullptr) return;
  if (range.region != std::exchange(last_region_, range.region)) {
    const auto place = by_seen_address_.find(range.region->begin);
    last_place_ = place == by_seen_address_.end() ? nullptr : place->second;
    const auto use = pending_.uses.find(last_place_ ? last_place_->block : 0);
    last_use_ = use == pending_.uses.end() ? nullptr : &use->second;
  }
  if (last_use_ == nullptr) return;
  const uintptr_t shift = last_place_->seen_at - last_place_->begin;
  (touch.kind == sim::AccessKind::kRead ? last_use_->read : last_use_->written)
      .add(range.begin - shift, range.end - shift);
}

void LaunchMemory::launch_ended(sim::Machine& machine) {
  if (!machine.sanitizer) return;
  const auto& segments = machine.sanitizer->shadow_of_global_memory().segments();
  const auto is_update = [](const sim::Access& access) { return access.writes(); };
  for (const Place& place : places_) {
    const uintptr_t shift = place.seen_at - place.begin, end = place.seen_at + place.bytes;
    for (auto at = segments.lower_bound(place.seen_at); at != segments.end() && at->first < end;
         ++at) {
      const sim::Segment& segment = at->second;
      if (!segment.write && std::none_of(segment.sharers.begin(), segment.sharers.end(), is_update))
        continue;
      const uintptr_t first = at->first - shift, last = segment.end - shift;
      if (place.description != 0) {
        DescribedContents::instance().set(place.description, first, last, segment.content, shift);
      } else {
        memory_.set_contents(first, last, segment.content, pending_.kernel);
      }
    }
  }
}

}  // namespace comm_ops::direct
