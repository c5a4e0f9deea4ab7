# libtcnum_full alone must serve every C function.
tcnum_add_tests(c_full tcnum::full)
get_target_property(libraries c_full_tests LINK_LIBRARIES)
list(REMOVE_ITEM libraries tcnum::tcnum)
set_target_properties(c_full_tests PROPERTIES LINK_LIBRARIES "${libraries}")
