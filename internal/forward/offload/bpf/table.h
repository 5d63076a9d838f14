// The flow table, and looking a datagram up in it. table.go fills it.
#pragma once

#include "../../tc/parse.h"
#include "arrivals.h"

#define MAX_PROBES 64
#define TUPLE_WORDS (sizeof(struct tuple) / sizeof(__u64))

// The two values of punt_seq that are not sequence numbers.
#define SEQ_FORWARDING 0 // the program forwards
#define SEQ_PAUSED 1     // it doesn't, and has punted nothing yet

// An entry's flags.
#define TO_PLAYER 1  // its direction
#define HAS_HELLOS 2 // some of its datagrams are for the relay

// One direction of a session. The relay maps the table
// into its memory, so it reads and changes an entry without a system call.
struct flow_entry {
	struct tuple match; // zero while the entry is free
	__u64 punt_seq;     // of the last datagram that was left to the socket
	__u64 last_seen;    // in nanoseconds since boot
	__u32 in_ifindex;   // the interface that datagrams must arrive on
	__u32 mtu;          // 0 punts every datagram

	struct tuple rewrite;
	__u32 out_ifindex;
	__u32 reverse;   // the index of the entry for the other direction
	__u16 quic_size; // if not 0, larger datagrams must not be fragmented
	__u8 flags;

	// How many entries lie after this one, though their home slot is at or before
	// it. A lookup can stop where there are none.
	__u8 overflows;

	struct arrivals arrivals;

	// What the program has forwarded.
	__u64 packets, bytes;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct flow_entry);
} flow_table SEC(".maps");

const volatile __u64 seed;
const volatile __u32 home_slots;

// home_slot is where the linear probing for a tuple starts.
static __always_inline __u32 home_slot(const struct tuple *t)
{
	__u64 hash = seed;

#pragma unroll
	for (unsigned i = 0; i < TUPLE_WORDS; i++) {
		hash = (hash ^ ((const __u64 *)t)[i]) * 0x9e3779b97f4a7c15;
		hash ^= hash >> 32;
	}
	return (hash >> 32) * home_slots >> 32;
}

static __always_inline bool matches(const struct tuple *t, const struct flow_entry *entry)
{
	__u64 difference = 0;

#pragma unroll
	for (unsigned i = 0; i < TUPLE_WORDS; i++)
		difference |= ((const __u64 *)t)[i] ^ ((const volatile __u64 *)&entry->match)[i];
	return !difference;
}

static __always_inline struct flow_entry *flow_lookup(const struct tuple *t)
{
	__u32 index = home_slot(t);

	// Without CAP_PERFMON, older verifiers follow a mispredicted loop for ever.
#pragma clang loop unroll(full)
	for (int i = 0; i < MAX_PROBES; i++) {
		struct flow_entry *entry = array_lookup(&flow_table, index + i);

		if (!entry || matches(t, entry))
			return entry;
		if (!entry->overflows)
			break;
	}
	return NULL;
}
