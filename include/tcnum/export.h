/* The library is built with hidden visibility. What its headers declare with this mark is exported. */
#ifndef TCNUM_EXPORT
#define TCNUM_EXPORT __attribute__((visibility("default")))
#endif
