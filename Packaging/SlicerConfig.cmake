# Stands in for a Slicer build tree: it copies each scripted module's listed files to where Slicer
# installs them, and writes the extension's description. build_archive.py and the tests use it.

set(Slicer_USE_FILE ${CMAKE_CURRENT_LIST_DIR}/Nothing.cmake)
set(Slicer_EXTENSION_GENERATE_CONFIG ${Slicer_USE_FILE})
set(Slicer_EXTENSION_CPACK ${Slicer_USE_FILE})
set(stage ${CMAKE_BINARY_DIR}/stage)

function(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(module "WITH_GENERIC_TESTS" "NAME" "SCRIPTS;RESOURCES" ${ARGN})
  foreach(file IN LISTS module_SCRIPTS module_RESOURCES)
    set(target ${stage}/lib/Slicer-${SLICER_VERSION}/qt-scripted-modules/${file})
    if(EXISTS ${target})
      message(FATAL_ERROR "Two modules install ${file}")
    endif()
    configure_file(${file} ${target} COPYONLY)
  endforeach()
endfunction()

string(JSON category GET "${index_entry}" category)
file(WRITE ${stage}/share/Slicer-${SLICER_VERSION}/${PROJECT_NAME}.s4ext
"scm git
scmurl ${repository}.git
scmrevision ${EXTENSION_VERSION}
depends ${EXTENSION_DEPENDS}
homepage ${EXTENSION_HOMEPAGE}
contributors ${EXTENSION_CONTRIBUTORS}
category ${category}
iconurl ${EXTENSION_ICONURL}
description ${EXTENSION_DESCRIPTION}
screenshoturls ${EXTENSION_SCREENSHOTURLS}
enabled 1
")
file(COPY ${CMAKE_SOURCE_DIR}/LICENSE.txt DESTINATION ${stage}/share/Slicer-${SLICER_VERSION})
