// What an edge can see of a connection's two legs, though it has no socket on either.
#pragma once

#include "table.h"

// Timing a segment costs a second lookup, so only one is timed in this many µs.
#define SAMPLE_INTERVAL 50000

static __always_inline bool after(__u32 a, __u32 b)
{
	return (__s32)(a - b) > 0;
}

// measure takes a segment, from seq to end, before its entry's next is updated. A gap means that
// a segment was lost on its way here. As in Karn's algorithm, one that is repeated isn't timed.
static __always_inline void measure(struct work *w, struct entry *e, __u32 seq, __u32 end, __u32 now)
{
	if (e->timed_at && w->tcp.flags & ACK && !after(e->timed_seq, bpf_ntohl(w->tcp.ack))) {
		e->rtt = e->rtt ? e->rtt - e->rtt / 4 + (now - e->timed_at) / 4 : now - e->timed_at;
		e->timed_at = 0;
	}
	if (seq == end || !e->last_seen)
		return;
	bool repeated = !after(end, e->next);

	e->segments++;
	e->repeats += repeated;
	e->gaps += after(seq, e->next);
	if (!repeated && seq == e->next && now - e->sampled_at < SAMPLE_INTERVAL)
		return;
	reverse(&w->reverse, &e->rewrite);
	struct entry *other = bpf_map_lookup_elem(&translations, &w->reverse);

	e->sampled_at = now;
	if (!other)
		return;
	if (repeated || seq != e->next) {
		other->timed_at = 0;
	} else if (!other->timed_at) {
		other->timed_seq = end;
		other->timed_at = now | 1;
	}
}
