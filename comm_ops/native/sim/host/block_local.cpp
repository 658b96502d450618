#include "comm_ops_kernel/block_local.h"

#include <link.h>

#include <cstring>

namespace comm_ops::sim {

void reset_thread_variables(const void* one_of_them) {
  const auto reset_if_owner = [](dl_phdr_info* library, size_t, void* variable) {
    char* const block = static_cast<char*>(library->dlpi_tls_data);
    for (int i = 0; block != nullptr && i < library->dlpi_phnum; ++i) {
      const auto& segment = library->dlpi_phdr[i];
      if (segment.p_type != PT_TLS) continue;
      if (variable < block || variable >= block + segment.p_memsz) return 0;
      const auto* initial = reinterpret_cast<const char*>(library->dlpi_addr + segment.p_vaddr);
      std::memcpy(block, initial, segment.p_filesz);
      std::memset(block + segment.p_filesz, 0, segment.p_memsz - segment.p_filesz);
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(reset_if_owner, const_cast<void*>(one_of_them));
}

}  // namespace comm_ops::sim
