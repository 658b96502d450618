#include "direct/device_memory.h"

#include <pthread.h>

#include <algorithm>
#include <cstring>

#include "direct/described_contents.h"
#include "direct/failures.h"
#include "direct/include/comm_ops_direct/allocations.h"

namespace comm_ops::direct {
namespace {

using sim::format;

constexpr size_t kMostFreedBlocks = 1024;

uintptr_t number_of(const void* address) { return reinterpret_cast<uintptr_t>(address); }

// "x" from "(void**)&x, bytes, policy". Empty if the first argument has another form.
std::string variable_in(std::string_view arguments) {
  std::string variable;
  const size_t ampersand = arguments.find('&');
  if (ampersand > arguments.find(',') || ampersand == std::string_view::npos) return variable;
  for (const char letter : arguments.substr(ampersand + 1)) {
    if (letter == ',' || letter == ')') break;
    if (letter != ' ' && letter != '(') variable += letter;
  }
  return variable;
}

}  // namespace

std::string Block::name(const std::string& argument) const {
  const std::string& first = argument.empty() ? variable : argument;
  if (line.empty()) return first.empty() ? format("the block at %#lx", begin) : first;
  if (first.empty()) return "the block allocated at " + line;
  const std::string second = variable.empty() || variable == first ? "" : variable + ", ";
  return first + " (" + second + "allocated at " + line + ")";
}

DeviceMemory& DeviceMemory::instance() {
  // Streams still use it while the process exits. A forked child has none of its parent's blocks.
  static DeviceMemory* memory = [] {
    pthread_atfork(nullptr, nullptr, [] { watch_device_memory(memory = new DeviceMemory); });
    return new DeviceMemory;
  }();
  return *memory;
}

Block DeviceMemory::described(const Allocation& allocation) const {
  const auto found = known_.find(number_of(allocation.start));
  return found != known_.end() ? found->second
                               : Block{number_of(allocation.start), allocation.bytes};
}

void DeviceMemory::name_block(const void* start, std::string variable, std::string line) {
  const Lock lock(mutex_);
  const auto found = known_.find(number_of(start));
  if (found == known_.end()) return;
  found->second.variable = std::move(variable);
  found->second.line = std::move(line);
}

std::optional<Block> DeviceMemory::block_at(uintptr_t address) {
  const Lock lock(mutex_);
  for (const uintptr_t each : {address, address - 1}) {
    if (const auto live = find_allocation(reinterpret_cast<void*>(each))) return described(*live);
  }
  const auto holds = [&](const Block& block) { return address - block.begin <= block.bytes; };
  const auto freed = std::find_if(freed_.rbegin(), freed_.rend(), holds);
  return freed == freed_.rend() ? std::nullopt : std::optional(*freed);
}

std::vector<Block> DeviceMemory::live_blocks() {
  const Lock lock(mutex_);
  std::vector<Block> blocks;
  for (const Allocation& allocation : live_allocations()) blocks.push_back(described(allocation));
  return blocks;
}

Contents::Stretches DeviceMemory::contents_of(uintptr_t begin, uintptr_t end) {
  const Lock lock(mutex_);
  return contents_.within(begin, end);
}

void DeviceMemory::set_contents(uintptr_t begin, uintptr_t end, const sim::Content& content,
                                const std::string& kernel) {
  const Lock lock(mutex_);
  if (content.state != sim::Content::kValues) {
    const auto block = find_allocation(reinterpret_cast<void*>(begin));
    if (!block) return;
    garbage_makers_[number_of(block->start)] = kernel;
  }
  contents_.set(begin, end, content);
}

void DeviceMemory::add(const std::shared_ptr<PendingLaunch>& launch) {
  const Lock lock(mutex_);
  pending_.push_back(launch);
}

void DeviceMemory::mark_done(PendingLaunch& launch) {
  const Lock lock(mutex_);
  launch.is_done = true;
  launch_done_.notify_all();
}

void DeviceMemory::wait_for_all_launches() {
  Lock lock(mutex_);
  for (const auto& launch : std::vector(pending_)) {
    launch_done_.wait(lock, [&] { return launch->is_done; });
  }
}

// It need not have been this launch's stream that the program waited for, but events may link them.
void DeviceMemory::synchronized() {
  const Lock lock(mutex_);
  const auto is_done = [](const auto& launch) { return launch->is_done; };
  pending_.erase(std::remove_if(pending_.begin(), pending_.end(), is_done), pending_.end());
}

void DeviceMemory::check_against_launches(Lock& lock, const char* function, const char* verb,
                                          const Block& block, uintptr_t begin, uintptr_t end) {
  const bool changes = std::strcmp(verb, "reads") != 0;
  for (const auto& launch : std::vector(pending_)) {
    const auto use = launch->uses.find(block.begin);
    if (use == launch->uses.end()) continue;
    launch_done_.wait(lock, [&] { return launch->is_done; });
    const bool is_written = use->second.written.meets(begin, end);
    if (!is_written && !(changes && use->second.read.meets(begin, end))) continue;
    sim::Finding finding = {
        "missing-synchronization",
        sim::Severity::kError,
        format("%s %s %s, which the kernel may still be %s: %s does not wait for a stream. Call "
               "aclrtSynchronizeStream first",
               function, verb, block.name().c_str(), is_written ? "writing" : "reading", function),
        {launch->place}};
    finding.kernel = launch->kernel;
    // One missing call is one finding.
    for (auto& [start, each] : launch->uses) each = {};
    report_on_host(std::move(finding));
  }
}

void DeviceMemory::allocated(const Allocation& allocation) {
  const Block block = {number_of(allocation.start), allocation.bytes};
  const Lock lock(mutex_);
  known_.insert_or_assign(block.begin, block);
  contents_.set(block.begin, block.end(), {sim::Content::kUnwritten});
}

void DeviceMemory::freeing(const Allocation& allocation) {
  Lock lock(mutex_);
  Block block = described(allocation);
  check_against_launches(lock, "aclrtFree", "frees", block, block.begin, block.end());
  known_.erase(block.begin);
  garbage_makers_.erase(block.begin);
  contents_.set(block.begin, block.end(), {});
  block.is_freed = true;
  freed_.push_back(std::move(block));
  if (freed_.size() > kMostFreedBlocks) freed_.pop_front();
}

// The bytes may be padding that the host never looks at, so it is no error.
void DeviceMemory::warn_of_garbage(const Transfer& transfer, const Block& block,
                                   const Contents::Stretches& stretches) {
  for (const auto& [begin, stretch] : stretches) {
    const auto maker = garbage_makers_.find(block.begin);
    if (stretch.garbage.empty() || maker == garbage_makers_.end()) continue;
    const sim::Call& origin = stretch.content.origin;
    sim::Finding finding = {
        "uninitialized",
        sim::Severity::kWarning,
        format("%s brings bytes %lu..%lu of %s to the host, which come from bytes that were never "
               "written when %s read them",
               transfer.function, begin - block.begin, stretch.end - block.begin,
               block.name().c_str(), origin.api),
        {{0, "a core", "", origin.api, origin.site.file, origin.site.line}}};
    finding.kernel = maker->second;
    garbage_makers_.erase(maker);
    return report_on_host(std::move(finding));
  }
}

void DeviceMemory::transferring(const Transfer& transfer) {
  const uintptr_t from = number_of(transfer.source), to = number_of(transfer.target);
  const auto source = find_allocation(transfer.source), target = find_allocation(transfer.target);
  if (!source && !target) return;
  Lock lock(mutex_);
  if (source && !transfer.is_on_stream) {
    check_against_launches(lock, transfer.function, "reads", described(*source), from,
                           from + transfer.bytes);
  }
  if (target && !transfer.is_on_stream) {
    check_against_launches(lock, transfer.function, "overwrites", described(*target), to,
                           to + transfer.bytes);
  }
  Contents::Stretches carried;
  if (source) carried = contents_.within(from, from + transfer.bytes);
  if (!target) return warn_of_garbage(transfer, described(*source), carried);
  DescribedContents& of_caller = DescribedContents::instance();
  if (source && carried.empty()) carried = of_caller.within(from, from + transfer.bytes);
  of_caller.overwrite(to, to + transfer.bytes, carried, to - from);
  contents_.set(to, to + transfer.bytes, {});
  contents_.insert(carried, to - from);
}

}  // namespace comm_ops::direct

aclError comm_ops_sim_malloc(const char* arguments, const char* file, int line, void** address,
                             size_t bytes, aclrtMemMallocPolicy policy) {
  using namespace comm_ops;
  const aclError result = (aclrtMalloc)(address, bytes, policy);
  if (result == ACL_SUCCESS) {
    direct::DeviceMemory::instance().name_block(*address, direct::variable_in(arguments),
                                                sim::line_of(sim::Site(file, line)));
  }
  return result;
}
