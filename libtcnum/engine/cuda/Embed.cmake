# cmake -DNAME=x -P Embed.cmake writes x_image.cpp, which holds the bytes of x.fatbin.

file(READ ${NAME}.fatbin hex HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
file(WRITE ${NAME}_image.cpp "namespace tcnum::detail::cuda {
alignas(16) static const unsigned char bytes[] = \"${escaped}\";
extern const unsigned char* const ${NAME}_image = bytes;
}
")
