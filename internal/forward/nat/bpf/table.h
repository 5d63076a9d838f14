// The translation table, and finding a packet's entry.
#pragma once

#include "../../tc/parse.h"

// The flags of an entry. table.go describes them.
#define TO_PLAYER 0x01
#define REROUTE 0x02
#define HEADERS_ONLY 0x04
#define RESUMABLE 0x08

// TCP's flags, and one of our own beside them.
#define FIN 0x01
#define SYN 0x02
#define RST 0x04
#define ACK 0x10
#define HANDSHAKE_DONE 0x100

#define FRAGMENT_SLOTS 1024

// How far a stream has come, since the program first saw it at a sequence number.
struct position {
	__u64 bytes;
	__u32 start, started;
};

// One direction of a flow. An agent takes over its predecessor's table, so a change
// here needs a new name for the filter, and a migration: see pod.go.
struct entry {
	struct tuple rewrite;
	__u32 in_ifindex;  // that packets must arrive on, unless it is 0
	__u32 out_ifindex; // 0 for a packet that stays on this host
	__u32 clock;       // what to add to the milliseconds since boot, for Unix time
	__u16 mss;         // the most that a SYN may offer, unless it is 0
	__u16 flags;

	// Only Go reads these.
	__be32 player[4];
	__be16 player_port, player_version;
	__u32 lifetime;

	// The program writes these.
	__u64 last_seen; // in nanoseconds since boot
	struct position sent, acknowledged; // on an edge: by the server
	__u32 seen;     // TCP flags
	__u32 isn, ack; // of the last SYN, and of the last ACK
	__u32 next;     // on an edge: the sequence number after the highest that was sent

	// On an edge: see quality.h.
	__u32 segments, repeats, gaps;
	__u32 rtt;       // in µs, from the edge to this direction's sender and back
	__u32 timed_seq; // of the other direction, which this one is to acknowledge
	__u32 timed_at;  // in µs; 0 while nothing is being timed
	__u32 sampled_at, reserved;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct tuple);
	__type(value, struct entry);
} translations SEC(".maps");

// The ID and the ports of recent first fragments, by which the later ones find their entry.
// A slot is one word, so two CPUs can't mix their values.
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, FRAGMENT_SLOTS);
	__type(key, __u32);
	__type(value, __u64);
} fragments SEC(".maps");

struct tcp_header {
	__be16 sport, dport;
	__be32 seq, ack;
	__u8 offset, flags;
	__be16 window, check, urgent;
};

struct prefix {
	__u32 bits; // of the fields that follow
	__u32 version;
	__be32 address[4];
};

// Working memory that can't be on the stack: see parse.h.
struct work {
	struct packet packet;
	struct tcp_header tcp;
	struct tuple reverse, outer;
	union {
		struct prefix prefix;
		struct bpf_sock_tuple socket;
		struct {
			__u8 kind, length;
			__be16 value;
		} option;
		struct __attribute__((packed)) {
			__u8 format, fields[8];
			__be32 time;
		} encap;
	};
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct work);
} work_space SEC(".maps");

#define PORTS(t) (*(__be32 *)&(t)->sport)

static __always_inline void reverse(struct tuple *to, const struct tuple *t)
{
	__builtin_memcpy(to->src, t->dst, sizeof(to->src));
	__builtin_memcpy(to->dst, t->src, sizeof(to->dst));
	to->sport = t->dport;
	to->dport = t->sport;
	to->version = t->version;
	to->protocol = t->protocol;
}

static __always_inline __u64 *fragment_slot(const struct packet *p)
{
	__u32 hash = p->fragment_id + csum(&p->tuple, ADDRESSES_SIZE);

	return array_lookup(&fragments, (hash * 0x9e3779b9 >> 16) % FRAGMENT_SLOTS);
}

static __always_inline bool has_tcp_header(const struct packet *p)
{
	return p->protocol == IPPROTO_TCP && p->fragment != LATER_FRAGMENT;
}

static __always_inline bool is_syn(const struct work *w)
{
	return (w->tcp.flags & (SYN | ACK | RST)) == SYN;
}

// parse_ports completes the tuple of a UDP or TCP packet, and reads its TCP header.
static __always_inline bool parse_ports(struct __sk_buff *skb, struct work *w)
{
	struct packet *p = &w->packet;

	if (p->protocol != IPPROTO_UDP && p->protocol != IPPROTO_TCP)
		return false;
	p->tuple.protocol = p->protocol;
	if (p->fragment != WHOLE) {
		__u64 *slot = fragment_slot(p);
		__u64 first = slot ? *(volatile __u64 *)slot : 0;
		bool known = slot && first >> 32 == p->fragment_id;

		if (p->fragment == LATER_FRAGMENT) {
			PORTS(&p->tuple) = first;
			return known;
		}
		if (known) // an earlier datagram had this ID, and this one may not be translated
			*slot = 0;
	}
	if (p->protocol == IPPROTO_UDP)
		return LOAD(skb, p->transport, PORTS(&p->tuple));
	if (!LOAD(skb, p->transport, w->tcp))
		return false;
	PORTS(&p->tuple) = PORTS(&w->tcp);
	return true;
}

static __always_inline struct entry *lookup(struct __sk_buff *skb, const struct tuple *t)
{
	struct entry *e = bpf_map_lookup_elem(&translations, t);

	return e && (!e->in_ifindex || e->in_ifindex == skb->ifindex) ? e : NULL;
}

// track notes what a segment says about its connection. A reset counts only
// while it is the last word, since the receiver ignores a forged one.
static __always_inline void track(struct entry *e, const struct work *w)
{
	__u32 seen = (e->seen & ~RST) | (w->tcp.flags & (FIN | SYN | RST));

	if (w->tcp.flags & SYN)
		e->isn = bpf_ntohl(w->tcp.seq);
	if (w->tcp.flags & ACK)
		e->ack = bpf_ntohl(w->tcp.ack);
	if (e->seen != seen)
		e->seen = seen;
}
