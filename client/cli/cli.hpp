#pragma once

namespace dorami::cli {

/// The whole `dorami` program. Returns its exit code.
int run_program(int argc, char** argv) noexcept;

}  // namespace dorami::cli
