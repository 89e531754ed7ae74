#pragma once
#include <libpq-fe.h>

namespace dorami::postgres {

/// libpq, loaded at first use: linking it would double the start-up of every `dorami` process. Throws Error.
void* library_symbol(const char* name);

}  // namespace dorami::postgres

/// One of libpq's functions.
#define DORAMI_PQ(function)                                                                                           \
  ([] {                                                                                                               \
    static const auto found = reinterpret_cast<decltype(&(function))>(::dorami::postgres::library_symbol(#function)); \
    return found;                                                                                                     \
  }())
