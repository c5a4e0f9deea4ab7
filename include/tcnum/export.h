/* The library is built with hidden visibility. What its headers declare with this mark is exported. */
#ifndef TCNUM_EXPORT
#ifdef __cplusplus
#define TCNUM_EXPORT [[gnu::visibility("default")]]
#else
#define TCNUM_EXPORT __attribute__((visibility("default")))
#endif
#endif
