#pragma once
#include <span>
#include <string_view>

namespace dorami::server {

struct WebFile {
  std::string_view name;
  std::string_view text;
};

/// The files of coordinator/web, which cmake/Web.cmake puts in the program.
std::span<const WebFile> web_files();

}  // namespace dorami::server
