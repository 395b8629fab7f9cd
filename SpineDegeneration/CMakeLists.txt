#-----------------------------------------------------------------------------
set(MODULE_NAME SpineDegeneration)

#-----------------------------------------------------------------------------
# This module also carries the code and models that all three share.
file(GLOB_RECURSE shared_scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  SpineDegenerationLib/*.py spinedegen/*.py)
file(GLOB_RECURSE models CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} spinedegen/models/*)

set(MODULE_PYTHON_SCRIPTS
  ${MODULE_NAME}.py
  ${shared_scripts}
  )

set(MODULE_PYTHON_RESOURCES
  Resources/Icons/${MODULE_NAME}.png
  Resources/UI/${MODULE_NAME}.ui
  SpineDegenerationLib/panel.ui
  spinedegen/reports/page.css
  ${models}
  )

#-----------------------------------------------------------------------------
slicerMacroBuildScriptedModule(
  NAME ${MODULE_NAME}
  SCRIPTS ${MODULE_PYTHON_SCRIPTS}
  RESOURCES ${MODULE_PYTHON_RESOURCES}
  WITH_GENERIC_TESTS
  )

#-----------------------------------------------------------------------------
if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT ${MODULE_NAME}.py)
endif()
