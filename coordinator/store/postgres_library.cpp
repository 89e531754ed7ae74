#include "coordinator/store/postgres_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include "common/error.hpp"

namespace dorami::postgres {

void* library_symbol(const char* name) {
  static void* const library = dlopen("libpq.so.5", RTLD_NOW | RTLD_LOCAL);
  void* symbol = library == nullptr ? nullptr : dlsym(library, name);
  if (symbol != nullptr) return symbol;
  throw Error(Fault::internal, fmt::format("a PostgreSQL store needs libpq (Debian's libpq5): {}", dlerror()));
}

}  // namespace dorami::postgres
