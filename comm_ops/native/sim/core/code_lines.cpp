#include "core/code_lines.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <set>

namespace comm_ops::sim {
namespace {

// Comes before and after the library's path.
constexpr char kCodeMark = '\n';

struct SourceLine {
  std::string file;
  int number;
};

const link_map* library_of(uintptr_t instruction) {
  Dl_info symbol;
  void* library = nullptr;
  dladdr1(reinterpret_cast<void*>(instruction), &symbol, &library, RTLD_DL_LINKMAP);
  return static_cast<const link_map*>(library);
}

// The loader gives the program itself no name.
std::string path_of(const link_map& library) {
  if (*library.l_name != '\0') return library.l_name;
  char path[PATH_MAX];
  return {path,
          static_cast<size_t>(std::max<ssize_t>(readlink("/proc/self/exe", path, PATH_MAX), 0))};
}

std::string for_shell(const std::string& word) {
  std::string text = "'";
  for (const char letter : word) text += letter == '\'' ? "'\\''" : std::string(1, letter);
  return text + "'";
}

// Whether a mangled name is of an assignment operator, or of a copy or move constructor.
bool is_copy_of_structure(std::string_view function) {
  for (const char* part : {"aSE", "C1ERKS", "C2ERKS", "C1EOS", "C2EOS"}) {
    if (function.find(part) != std::string_view::npos) return true;
  }
  return false;
}

SourceLine ask_binutils(const std::string& library, const std::string& offsets) {
  SourceLine line = {library + '+' + offsets.substr(0, offsets.find(' ')), 0};
  // A peer wrote the text, so nothing of it may mean anything to the shell.
  if (offsets.find_first_not_of("0123456789abcdefx ") != std::string::npos) return line;
  const std::string command =
      "addr2line -i -f -p -e " + for_shell(library) + ' ' + offsets + " 2>/dev/null";
  FILE* lines = popen(command.c_str(), "r");
  if (lines == nullptr) return line;
  for (char entry[16384]; line.number == 0 && std::fgets(entry, sizeof entry, lines);) {
    // An entry is "function at file:line". The line of a copying function is its structure's.
    const char* text = std::strstr(entry, " at ");
    if (!text || is_copy_of_structure({entry, size_t(text - entry)})) continue;
    text += std::strlen(" at ");
    const char* colon = std::strrchr(text, ':');
    if (!colon || std::strstr(text, "comm_ops/native/") || std::strstr(text, "/include/c++/")) {
      continue;
    }
    if (const int number = std::atoi(colon + 1)) line = {std::string(text, colon - text), number};
  }
  pclose(lines);
  // The build gives this as its folder. Without it the name is the one that __FILE__ has.
  constexpr std::string_view kBuildFolder = "/proc/self/cwd/";
  if (line.file.rfind(kBuildFolder, 0) == 0) line.file.erase(0, kBuildFolder.size());
  return line;
}

}  // namespace

Site site_in_code(const uintptr_t* instructions, int count) {
  const link_map* library = library_of(instructions[0]);
  if (library == nullptr) return Site("", 0);
  std::string text = kCodeMark + path_of(*library) + kCodeMark;
  for (int i = 0; i < count && library_of(instructions[i]) == library; ++i) {
    text += format("%#lx ", instructions[i] - library->l_addr);
  }
  static std::mutex mutex;
  static auto& texts = *new std::set<std::string>;
  std::lock_guard lock(mutex);
  return Site(texts.insert(std::move(text)).first->c_str(), 0);
}

bool find_line(Place& place) {
  if (place.file.empty() || place.file.front() != kCodeMark) return place.line > 0;
  static std::mutex mutex;
  static auto& known = *new std::map<std::string, SourceLine>;
  std::lock_guard lock(mutex);
  const auto [entry, is_new] = known.try_emplace(place.file);
  if (is_new) {
    const size_t end = place.file.rfind(kCodeMark);
    entry->second = ask_binutils(place.file.substr(1, end - 1), place.file.substr(end + 1));
  }
  place.file = entry->second.file;
  place.line = entry->second.number;
  return place.line > 0;
}

}  // namespace comm_ops::sim
