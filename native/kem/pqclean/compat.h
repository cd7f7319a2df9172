/* Stands in for PQClean's header of this name, which needs glibc's <features.h> under GCC. */
#ifndef MCT_PQCLEAN_COMPAT_H
#define MCT_PQCLEAN_COMPAT_H

#define PQCLEAN_VLA(type, name, count) type name[count]

#endif
