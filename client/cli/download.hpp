#pragma once
#include "client/cli/command.hpp"

namespace dorami::cli {

/// `dorami download JOB DIR`.
int download_files(const Arguments& arguments, Console& console);

}  // namespace dorami::cli
