cmake_minimum_required(VERSION 3.22)
project(dorami_examples LANGUAGES CXX)

# Dorami's own build includes this folder, and has the target already.
if(NOT TARGET dorami::dorami)
  find_package(dorami 0.1 REQUIRED)
endif()

foreach(example echo_handler primes)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE dorami::dorami)
endforeach()
