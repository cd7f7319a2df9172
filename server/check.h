/* mctiny-server --check: whether a server could start on a directory. It changes nothing. */
#ifndef MCT_CHECK_H
#define MCT_CHECK_H

#include "settings.h"

MCTINY_MUST_CHECK bool mct_check_directory(const struct settings *settings);

#endif
