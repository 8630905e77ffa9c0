// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The profiler's programs. Each header holds one concern.
#include "state.h"

#include "activity.h"
#include "count_interrupts.h"
#include "summary.h"
#include "syscalls.h"
#include "traps.h"
