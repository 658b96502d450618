#include "sanitizer/races.h"

#include <cstring>

#include "sim/sync.h"

namespace comm_ops::sim {
namespace {

bool is_on_cube(const Access& access) {
  return access.moment.agent % kAgentsPerRank < kFirstVectorAgent;
}

std::string what_orders(Pipe from, Pipe to) {
  if (from == to) return format("PipeBarrier<PIPE_%s>", name_of(from));
  for (int event = 0; event < static_cast<int>(AscendC::HardEvent::MAX); ++event) {
    if (pipes_of(AscendC::HardEvent(event)) == event_code(pipe_t(from), pipe_t(to))) {
      return format("queue or %s_%s flag", name_of(from), name_of(to));
    }
  }
  return "PipeBarrier<PIPE_ALL>";
}

// A flag for another pipe is the usual mistake between a cube core and its vector cores.
std::string cross_core_remedy(const Access& earlier, const Access& later) {
  if (is_on_cube(earlier) == is_on_cube(later)) return "";
  return format("; a CrossCoreSetFlag that follows the %s must name PIPE_%s", earlier.call.api,
                name_of(earlier.pipe));
}

}  // namespace

Place place_of(const Access& access) {
  static const char* const kVerbs[] = {" reads", " writes", " updates atomically"};
  const bool server = access.by_server();
  return {access.rank(),
          server ? "Hccl server" : name_of_core(is_on_cube(access), access.block),
          server || access.block == kHostBlock ? "" : name_of(access.pipe),
          access.call.api + std::string(kVerbs[static_cast<int>(access.kind)]),
          access.call.site.file,
          access.call.site.line};
}

std::string subject_of(const Region* region) {
  return region ? region->subject() : kCoreMemorySubject;
}

bool is_late_product(const Access& access) {
  return access.by_matmul_server() && std::strstr(access.call.api, "<false>") != nullptr;
}

Finding describe_race(const Access& earlier, const Access& later, const std::string& memory,
                      const Region* region, int rank) {
  if (earlier.is_after_free) {
    return {
        "use-after-free",
        Severity::kError,
        format("%s reads a tensor that was given back, and its next owner may overwrite %s first",
               earlier.call.api, memory.c_str()),
        {place_of(earlier), place_of(later)},
        {subject_of(region)}};
  }
  const bool later_leads = later.rank() == rank && (!later.by_server() || earlier.rank() != rank);
  const Access& first = later_leads ? later : earlier;
  const Access& second = later_leads ? earlier : later;
  const auto finding = [&](const char* rule, const std::string& message) {
    const char* doubt =
        earlier.stands_for_many ? " (it was read too often to keep which bytes each read had)" : "";
    return Finding{rule,
                   Severity::kError,
                   message + doubt,
                   {place_of(first), place_of(second)},
                   {subject_of(region)}};
  };

  if (second.by_server() && first.rank() == second.rank()) {
    if (!first.writes()) {
      return finding("read-before-wait",
                     format("%s are read while %s may still be receiving them: Wait for that turn "
                            "first, on this core or before a barrier",
                            memory.c_str(), second.call.api));
    }
    return finding(
        "write-in-flight",
        format("%s are written while %s may be %s them: finish the write on every core "
               "before the Commit, or start it after the Wait",
               memory.c_str(), second.call.api, second.writes() ? "receiving" : "sending"));
  }
  const bool on_one_core = earlier.moment.agent == later.moment.agent;
  if (earlier.by_matmul_server() && (on_one_core || is_late_product(earlier))) {
    return finding(later.writes() ? "write-in-flight" : "read-before-wait",
                   format("%s are %s while %s may still be %s them: its core must first wait for "
                          "the result, with WaitIterateAll, WaitIterateBatch or GetTensorC%s",
                          memory.c_str(), later.writes() ? "written" : "read", earlier.call.api,
                          earlier.writes() ? "writing" : "reading",
                          on_one_core ? "" : ", and a barrier must follow"));
  }
  const char* hazard = !earlier.writes() ? "write after read"
                       : later.writes()  ? "write after write"
                                         : "read after write";
  if (first.rank() != second.rank()) {
    return finding("race-between-ranks",
                   format("%s on %s: nothing orders ranks %d and %d%s", hazard, memory.c_str(),
                          first.rank(), second.rank(),
                          first.launch == second.launch ? "" : ", which may be a launch apart"));
  }
  if (first.moment.agent != second.moment.agent) {
    return finding("race-between-cores",
                   format("%s on %s: no barrier or flag orders the two cores%s", hazard,
                          memory.c_str(), cross_core_remedy(earlier, later).c_str()));
  }
  const std::string remedy = what_orders(earlier.pipe, later.pipe);
  return finding("race-between-pipes",
                 format("%s on %s: no %s orders the two", hazard, memory.c_str(), remedy.c_str()));
}

}  // namespace comm_ops::sim
