# The C++ SDK, and the component `sdk`, which installs it for find_package(dorami). The libraries that it is built on
# are installed with it, and their headers are not.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

dorami_part(dorami_sdk client/sdk USES Boost::json cereal::cereal Threads::Threads PRIVATE dorami_client)
add_library(dorami::dorami ALIAS dorami_sdk)
set_target_properties(dorami_sdk PROPERTIES EXPORT_NAME dorami)
target_compile_features(dorami_sdk PUBLIC cxx_std_20)
target_include_directories(dorami_sdk PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/client/sdk/include>"
                                             "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/dorami")
install(TARGETS dorami_sdk dorami_client dorami_net dorami_serialization dorami_common EXPORT dorami
        ARCHIVE DESTINATION "${CMAKE_INSTALL_LIBDIR}/dorami" COMPONENT sdk)
install(DIRECTORY client/sdk/include/ DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}" COMPONENT sdk)
install(EXPORT dorami NAMESPACE dorami:: FILE doramiTargets.cmake DESTINATION "${package_folder}" COMPONENT sdk)
configure_file(cmake/doramiConfig.cmake.in sdk/doramiConfig.cmake @ONLY)
write_basic_package_version_file(sdk/doramiConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/sdk/doramiConfig.cmake" "${PROJECT_BINARY_DIR}/sdk/doramiConfigVersion.cmake"
        DESTINATION "${package_folder}" COMPONENT sdk)

if(DORAMI_TESTS)
  add_subdirectory(examples/cpp)
endif()
