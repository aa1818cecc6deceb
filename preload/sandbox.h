/* Linux 6.3 lets a process forbid itself and its descendants to change code. */
#pragma once
#include <linux/prctl.h>

#ifndef PR_SET_MDWE
#define PR_SET_MDWE 65
#define PR_GET_MDWE 66
#endif
