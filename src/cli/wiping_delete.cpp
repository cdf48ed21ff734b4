// Init is a copy of the supervisor, and lives inside the sandbox. Freed memory is wiped, so that no
// passing copy of a variable, a setting or a password goes along.
#include <malloc.h>

#include <cstdlib>
#include <cstring>
#include <new>

// NOLINTNEXTLINE(cert-dcl54-cpp,misc-new-delete-overloads): the library's operator new is malloc
void operator delete(void* block) noexcept {
  if (block != nullptr) ::explicit_bzero(block, ::malloc_usable_size(block));
  std::free(block);  // NOLINT(clang-analyzer-unix.MismatchedDeallocator)
}

void operator delete(void* block, std::size_t /*size*/) noexcept { operator delete(block); }
