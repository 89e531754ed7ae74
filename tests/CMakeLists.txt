find_package(Catch2 REQUIRED)

# dorami_suite(NAME FOLDER LIBRARY...): one Catch2 program from the sources in FOLDER.
function(dorami_suite name folder)
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  if(NOT sources)
    return()
  endif()
  add_executable(${name} ${sources})
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name} PRIVATE ${ARGN} Catch2::Catch2WithMain)
  # Catch2's macros are slow to optimise, and the code under test is in the libraries.
  target_compile_options(${name} PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name})
endfunction()

dorami_suite(test_formats unit/formats dorami_serialization)
dorami_suite(test_net unit/net dorami_net OpenSSL::SSL)
dorami_suite(test_store unit/store dorami_store SQLite::SQLite3)
set_source_files_properties(unit/store/postgres_server.cpp PROPERTIES
  COMPILE_DEFINITIONS POSTGRES_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/cluster/postgres.py")
dorami_suite(test_server unit/server dorami_server)
dorami_suite(test_worker unit/worker dorami_worker)
dorami_suite(test_client unit/client dorami_client)

dorami_suite(test_sdk unit/sdk dorami_sdk)
add_executable(sdk_probe support/sdk_probe.cpp)
target_link_libraries(sdk_probe PRIVATE dorami_sdk)
target_compile_options(sdk_probe PRIVATE -O0)

add_executable(delay_proxy support/delay_proxy.cpp)
add_library(shifted_calendar MODULE support/shifted_calendar.cpp)
set_target_properties(shifted_calendar PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
# It runs before a sanitizer has started.
target_compile_options(shifted_calendar PRIVATE -fno-sanitize=all)
# Peers of the benchmarks, which need scripts/packages/bench.txt.
add_executable(redis_list EXCLUDE_FROM_ALL bench/peers/redis_list.cpp)
target_link_libraries(redis_list PRIVATE hiredis Threads::Threads)
add_executable(spawn_loop EXCLUDE_FROM_ALL bench/peers/spawn_loop.cpp)
target_link_libraries(spawn_loop PRIVATE Threads::Threads)

# A library, so that the simulator is optimised like the code that it drives.
dorami_part(dorami_sim tests/sim/harness USES dorami_core dorami_store dorami_executor)
dorami_suite(test_sim sim dorami_sim)
dorami_suite(test_core unit/core dorami_sim)

# scripts/fuzz builds these. Elsewhere they are only there for scripts/tidy.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.cpp)
add_executable(fuzz EXCLUDE_FROM_ALL ${fuzz_sources})
target_link_libraries(fuzz PRIVATE dorami_client dorami_tasks)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)

file(GLOB figure_sources CONFIGURE_DEPENDS bench/sim/*.cpp)
add_executable(sim_figures EXCLUDE_FROM_ALL ${figure_sources})
target_include_directories(sim_figures PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(sim_figures PRIVATE dorami_sim)
