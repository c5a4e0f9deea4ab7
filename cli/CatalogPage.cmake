# Compares the end of PAGE with `TCNUM list --markdown`, or with UPDATE set, rewrites it.
set(marker "<!-- The rest of this page is the output of `tcnum list --markdown`. -->\n\n")

execute_process(COMMAND ${TCNUM} list --markdown OUTPUT_VARIABLE tables COMMAND_ERROR_IS_FATAL ANY)
file(READ ${PAGE} page)
string(FIND "${page}" "${marker}" end_of_prose)
if(end_of_prose LESS 0)
  message(FATAL_ERROR "${PAGE} lacks the line ${marker}")
endif()
string(SUBSTRING "${page}" 0 ${end_of_prose} prose)

if(UPDATE)
  file(WRITE ${PAGE} "${prose}${marker}${tables}")
elseif(NOT page STREQUAL "${prose}${marker}${tables}")
  message(FATAL_ERROR "${PAGE} is stale; run: cmake --build build --target catalog_page")
endif()
