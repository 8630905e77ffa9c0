// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The profiler's programs. Each header holds one concern.
#define RING_BYTES (16 << 20)
#define NOTES_CONTEXTS
#include "state.h"

#include "activity.h"
#include "count_interrupts.h"
#include "cpu.h"
#include "summary.h"
#include "syscalls.h"
#include "traps.h"
