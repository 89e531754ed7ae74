# `cmake --install` gives the program and its shell completion under any prefix. The .deb adds the services, whose
# paths are fixed.
include(GNUInstallDirs)

install(TARGETS dorami COMPONENT program)
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DOCDIR}" RENAME copyright COMPONENT program)

# The program writes its own completion, so that can't fall behind its options.
function(dorami_completion shell folder name)
  set(script "${PROJECT_BINARY_DIR}/completion.${shell}")
  install(CODE "execute_process(COMMAND \"$<TARGET_FILE:dorami>\" completion ${shell} OUTPUT_FILE \"${script}\"
                                COMMAND_ERROR_IS_FATAL ANY)" COMPONENT program)
  install(FILES "${script}" DESTINATION "${CMAKE_INSTALL_DATADIR}/${folder}" RENAME ${name} COMPONENT program)
endfunction()
dorami_completion(bash bash-completion/completions dorami)
dorami_completion(zsh zsh/vendor-completions _dorami)
dorami_completion(fish fish/vendor_completions.d dorami.fish)

install(DIRECTORY packaging/systemd/ DESTINATION lib/systemd/system COMPONENT services EXCLUDE_FROM_ALL)
install(DIRECTORY packaging/config/ DESTINATION /etc/dorami COMPONENT services EXCLUDE_FROM_ALL)
install(FILES packaging/run-as.conf DESTINATION "${CMAKE_INSTALL_DATADIR}/dorami" COMPONENT services EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Dorami maintainers")
set(CPACK_PACKAGE_DESCRIPTION "Dorami runs commands on workers in several regions, places them by measured
latency, and resumes them after a failure. This package holds the program, and
systemd units for a coordinator and a worker. It enables neither.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL program services)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "passwd, init-system-helpers, libpq5, tzdata")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${PROJECT_SOURCE_DIR}/packaging/debian/*")
include(CPack)
