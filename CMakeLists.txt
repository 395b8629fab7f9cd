cmake_minimum_required(VERSION 3.28.0...3.28.0 FATAL_ERROR)

project(SpineDegeneration)

#-----------------------------------------------------------------------------
# The repository's address stands in the index entry alone.
file(READ ${CMAKE_CURRENT_SOURCE_DIR}/Resources/SpineDegeneration.json index_entry)
string(JSON repository GET "${index_entry}" scm_url)
string(REGEX REPLACE "\\.git$" "" repository "${repository}")

#-----------------------------------------------------------------------------
# Extension meta-information
set(EXTENSION_HOMEPAGE "${repository}#readme")
set(EXTENSION_CONTRIBUTORS "The SpineDegeneration developers")
set(EXTENSION_DESCRIPTION "Reviewable measurements of disc degeneration, sagittal balance, osteophytes and knee osteoarthritis. For research.")
set(EXTENSION_ICONURL "${repository}/raw/main/Resources/SpineDegeneration.png")
set(EXTENSION_SCREENSHOTURLS "${repository}/raw/main/Resources/Screenshots/discs.png ${repository}/raw/main/Resources/Screenshots/xray.png ${repository}/raw/main/Resources/Screenshots/knee.png")
set(EXTENSION_DEPENDS "NA")

#-----------------------------------------------------------------------------
# Extension dependencies
find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

#-----------------------------------------------------------------------------
# Extension modules
add_subdirectory(SpineDegeneration)
add_subdirectory(DiscDegeneration)
add_subdirectory(SpineOA)
## NEXT_MODULE

#-----------------------------------------------------------------------------
include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
