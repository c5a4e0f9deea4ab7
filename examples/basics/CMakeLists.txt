foreach(name first custom_unit trace)
  tcnum_add_example(${name} ${name}.cpp)
endforeach()
