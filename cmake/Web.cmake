# Puts the files of coordinator/web in the program, as raw string literals.
file(GLOB web_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/coordinator/web/*")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${web_files})
set(web_entries "")
foreach(web_file IN LISTS web_files)
  cmake_path(GET web_file FILENAME web_name)
  file(READ "${web_file}" web_text)
  string(APPEND web_entries "    WebFile{\"${web_name}\", R\"web_file(${web_text})web_file\"},\n")
endforeach()
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/web_files.cpp" @ONLY CONTENT [[
#include "coordinator/server/web_files.hpp"

#include <array>

namespace dorami::server {

std::span<const WebFile> web_files() {
  static constexpr std::array files{
@web_entries@  };
  return files;
}

}  // namespace dorami::server
]])
target_sources(dorami_server PRIVATE "${PROJECT_BINARY_DIR}/web_files.cpp")
