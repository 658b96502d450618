#include "cube/load.h"

#include <cstring>
#include <utility>

#include "core/elements.h"

namespace comm_ops::sim {
namespace {

// A mark must survive a move of half a byte.
constexpr size_t kMostOrigins = 15;

size_t alignment_in(Space space) {
  switch (space) {
    case Space::kGm:
      return 1;
    case Space::kL0a:
    case Space::kL0b:
      return CubeLoad::kFractalBytes;
    case Space::kBias:
      return 64;
    case Space::kFixpipe:
      return 128;
    default:
      return kBlockBytes;
  }
}

std::string names_of(std::initializer_list<Space> spaces) {
  std::string names;
  for (const Space space : spaces)
    names += format("%s%s", names.empty() ? "" : " or ", name_of(space));
  return names;
}

}  // namespace

thread_local CubeLoad::Storage CubeLoad::storage_;

Pipe CubeLoad::pipe_between(Core& core, const Call& call, const View& target, const View& source,
                            std::initializer_list<Space> targets,
                            std::initializer_list<Space> sources) {
  if (std::count(targets.begin(), targets.end(), target.space) != 0 &&
      std::count(sources.begin(), sources.end(), source.space) != 0) {
    return *copying_pipe(source.space, target.space);
  }
  core.fail("invalid-argument", call,
            format("this %s goes from %s to %s, but it can only go from %s to %s", call.api,
                   name_of(source.space), name_of(target.space), names_of(sources).c_str(),
                   names_of(targets).c_str()));
}

CubeLoad::CubeLoad(Core& core, const Call& call, Pipe pipe, const View& target, const View& source)
    : instruction_(core, call, pipe), target_(target), source_(source) {
  // Nothing that the Cube loads can come back to the scalar unit as a flag.
  instruction_.total_read_bytes = SIZE_MAX;
  instruction_.flow.may_poll = false;
  instruction_.require_aligned(target, "destination", alignment_in(target.space));
  instruction_.require_aligned(source, "source", alignment_in(source.space));
  held_.marks.clear();
  held_.origins.clear();
  held_.stored.clear();
}

void CubeLoad::require_room(size_t bytes) {
  if (bytes > instruction_.core.memories[target_.space].bytes) {
    instruction_.reach(target_, 0, bytes, AccessKind::kWrite);
  }
}

uint8_t* CubeLoad::grow(size_t bytes) {
  size_ += bytes;
  if (held_.data.size() < size_) held_.data.resize(size_);
  return held_.data.data() + size_ - bytes;
}

uint8_t* CubeLoad::spare(size_t bytes) {
  held_.spare.resize(std::max(bytes, held_.spare.size()));
  return held_.spare.data();
}

void CubeLoad::mark(size_t begin, size_t end, const Call& origin) {
  std::vector<Call>& origins = held_.origins;
  const auto is_it = [&](const Call& each) {
    return each.site.line == origin.site.line && each.site.file == origin.site.file;
  };
  size_t index = std::find_if(origins.begin(), origins.end(), is_it) - origins.begin();
  if (index == origins.size() && index < kMostOrigins) origins.push_back(origin);
  index = std::min(index, kMostOrigins - 1);
  if (held_.marks.size() < end) held_.marks.resize(end);
  std::memset(held_.marks.data() + begin, 0x11 * (index + 1), end - begin);
}

void CubeLoad::fetch_pending() {
  const auto [offset, bytes] = std::exchange(to_fetch_, {});
  if (bytes == 0) return;
  Dataflow& flow = instruction_.flow;
  const size_t present = instruction_.read(source_, offset, bytes);
  const size_t start = size_;
  uint8_t* to = grow(bytes);
  std::memcpy(to, source_.data + offset, present);
  if (present < bytes) poison(to + present, bytes - present);
  const size_t size = source_.element_bytes;
  for (const auto& [first, end, origin] : flow.garbage) {
    mark(start + std::min(first * size, bytes), start + std::min(end * size, bytes), origin);
  }
  flow.garbage.clear();
  flow.sources[0] = {};
}

void CubeLoad::add_pattern(uint32_t pattern, size_t bytes) {
  fetch_pending();
  fill(grow(bytes), &pattern, sizeof pattern, bytes / sizeof pattern);
}

void CubeLoad::add_garbage(size_t bytes) {
  if (bytes == 0) return;
  fetch_pending();
  poison(grow(bytes), bytes);
  mark(size_ - bytes, size_, instruction_.call);
}

void CubeLoad::widen_halves() {
  fetch_pending();
  const size_t count = size_ / 2;
  widen(reinterpret_cast<float*>(spare(2 * size_)), held_.data.data(), ElementType::kHalf, count);
  held_.data.swap(held_.spare);
  size_ *= 2;
  held_.marks.resize(size_);
  for (size_t i = size_; i-- > 0;) held_.marks[i] = held_.marks[i / 2];
}

void CubeLoad::pass_on_marks(size_t bytes) {
  const size_t size = target_.element_bytes;
  const uint8_t* marks = held_.marks.data() + taken_;
  const size_t end = std::min(taken_ + bytes, std::max(taken_, held_.marks.size())) - taken_;
  for (size_t at = 0; at < end;) {
    const size_t first = at;
    const uint8_t mark = marks[at];
    while (at < end && marks[at] == mark) ++at;
    if (mark == 0) continue;
    const Call& origin = held_.origins[std::max(mark >> 4, mark & 15) - 1];
    instruction_.flow.garbage.push_back({first / size, (at + size - 1) / size, origin});
  }
}

void CubeLoad::store_pending() {
  fetch_pending();
  const Piece piece = std::exchange(to_store_, {});
  if (piece.bytes == 0) return;
  const bool sanitizes = instruction_.core.machine->sanitizer != nullptr;
  if (sanitizes && !held_.origins.empty()) pass_on_marks(piece.bytes);
  if (sanitizes) held_.stored.push_back(piece);
  const uint8_t* from = held_.data.data() + taken_;
  instruction_.write(target_, piece.offset, piece.bytes, from);
  std::memcpy(target_.data + piece.offset, from, piece.bytes);
  taken_ += piece.bytes;
}

void CubeLoad::check_overlap() {
  std::vector<Piece>& pieces = held_.stored;
  std::sort(pieces.begin(), pieces.end(),
            [](const Piece& a, const Piece& b) { return a.offset < b.offset; });
  const auto clash = std::adjacent_find(
      pieces.begin(), pieces.end(), [](auto& a, auto& b) { return b.offset < a.offset + a.bytes; });
  if (clash == pieces.end()) return;
  Core& core = instruction_.core;
  const Call& call = instruction_.call;
  const size_t start = target_.data - core.memories[target_.space].data;
  core.report(Severity::kError, "overlap", call,
              format("%s writes byte %zu of %s twice, in no known order: a stride of its "
                     "destination is too small",
                     call.api, start + clash[1].offset, name_of(target_.space)));
}

void CubeLoad::finish() {
  store_pending();
  check_overlap();
}

}  // namespace comm_ops::sim
