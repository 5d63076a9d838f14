// The gaps between a direction's datagrams. This is meter.Arrivals, which explains it.
#pragma once

#include "../../tc/parse.h"

#define GAP_UNIT 16
#define JITTER_UNIT 4
#define PERIOD_BITS 24
#define MAX_FIELD 0xffff

struct arrivals {
	__u32 last;
	__u16 gap, jitter, longest[2];
};

static __always_inline __u32 to_field(__u32 value)
{
	return value < MAX_FIELD ? value : MAX_FIELD;
}

// Two CPUs may observe at once, which at worst loses one of the gaps.
static __always_inline void observe(struct arrivals *a, __u64 nanoseconds)
{
	__u32 now = nanoseconds / 1000 | 1, last = a->last;

	a->last = now;
	if (!last || (__s32)(now - last) < 0)
		return;
	if (now >> PERIOD_BITS != last >> PERIOD_BITS) {
		a->longest[1] = a->longest[0];
		a->longest[0] = 0;
	}
	__u32 milliseconds = to_field((now - last) / 1000), gap = to_field((now - last) / GAP_UNIT) | 1, before = a->gap;

	if (milliseconds > a->longest[0])
		a->longest[0] = milliseconds;
	if (before)
		a->jitter += ((__s32)(to_field((gap > before ? gap - before : before - gap) * (GAP_UNIT / JITTER_UNIT)) - a->jitter) + 8) >> 4;
	a->gap = gap;
}
