// The tc program that forwards established UDP sessions. It decides nothing:
// the Go side of this package fills its maps, and explains the hand-over.

#include <linux/if_packet.h>
#include <linux/pkt_cls.h>

#include "parse.h"
#include "rewrite.h"

// Go on to the interface's next program, and then up the stack.
#define NEXT TC_ACT_UNSPEC

#define TO_PLAYER 1
#define SHUT 1

// One direction of a session. Its fields are described in way.go.
struct way {
	__u64 ticket, heard;
	struct tuple match, rewrite;
	__u32 in, out, mtu;
	__u8 padding[20];
};

struct total {
	__u64 packets, bytes;
};

// A session's ways are neighbours, so an index's lowest bit is the direction.
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct way);
} ways SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct tuple);
	__type(value, __u32);
} indexes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, struct total);
} totals SEC(".maps");

static __always_inline bool same(const struct tuple *a, const volatile struct tuple *b)
{
	__u32 difference = 0;

#pragma unroll
	for (unsigned i = 0; i < sizeof(*a) / sizeof(__u32); i++)
		difference |= ((const __u32 *)a)[i] ^ ((const volatile __u32 *)b)[i];
	return !difference;
}

// punt leaves a datagram to the relay's socket, and with it all that follow,
// until the relay has sent the last of them.
static __always_inline int punt(struct __sk_buff *skb, struct way *way, __u64 now)
{
	__u64 ticket = now > way->ticket ? now : way->ticket + 1;

	way->ticket = ticket;
	// Segments would all show the one ticket, and the first isn't the last.
	if (!skb->gso_size)
		skb->tstamp = ticket;
	return NEXT;
}

// A stateful firewall on this host forgets a session that passes it by, and would
// drop the server's datagrams from the first that is punted. One from the player,
// sent by the socket, makes it known again.
static __always_inline void remind_firewall(__u32 index)
{
	__u32 other = index ^ 1;
	struct way *way = bpf_map_lookup_elem(&ways, &other);

	if (way && (index & 1) == TO_PLAYER && !way->ticket)
		way->ticket = SHUT;
}

static __always_inline void count(__u32 direction, const struct packet *p)
{
	struct total *total = bpf_map_lookup_elem(&totals, &direction);

	if (total) {
		total->packets++;
		total->bytes += p->length - sizeof(p->udp);
	}
}

static __always_inline int forward(struct __sk_buff *skb, struct packet *p)
{
	__u32 *found = bpf_map_lookup_elem(&indexes, &p->tuple);
	if (!found)
		return NEXT;
	__u32 index = *found;
	struct way *way = bpf_map_lookup_elem(&ways, &index);
	if (!way)
		return NEXT;

	// The way may have gone to another session since the lookup. If it still
	// matches after it has been copied, the copy is good.
	struct tuple to = way->rewrite;
	asm volatile("" ::: "memory");
	if (!same(&p->tuple, &way->match) || skb->ifindex != way->in)
		return NEXT;

	__u64 now = bpf_ktime_get_ns();
	way->heard = now;
	if (way->ticket || !p->plain || skb->gso_size || skb->len - ETH_HLEN > way->mtu || !rewrite(skb, p, &to)) {
		remind_firewall(index);
		return punt(skb, way, now);
	}
	count(index & 1, p);
	skb->mark = 0;
	return bpf_redirect_neigh(way->out, NULL, 0, 0);
}

// A redirect ignores the path's MTU. So when a router reports one, larger
// datagrams are left to the socket, which fragments them.
static __always_inline void heed_too_big(struct __sk_buff *skb, const struct packet *p)
{
	struct packet sent = {};
	__u32 mtu = parse_too_big(skb, p, &sent);
	if (!mtu)
		return;

	struct tuple answer = { .sport = sent.tuple.dport, .dport = sent.tuple.sport, .version = sent.tuple.version };
	__builtin_memcpy(answer.src, sent.tuple.dst, sizeof(answer.src));
	__builtin_memcpy(answer.dst, sent.tuple.src, sizeof(answer.dst));
	__u32 *found = bpf_map_lookup_elem(&indexes, &answer);
	if (!found)
		return;
	__u32 index = *found ^ 1;
	struct way *way = bpf_map_lookup_elem(&ways, &index);
	if (way && mtu < way->mtu)
		way->mtu = mtu;
}

SEC("tcx/ingress")
int relay_forward(struct __sk_buff *skb)
{
	struct packet p = {};

	if (skb->pkt_type != PACKET_HOST || skb->vlan_present || !parse_ip(skb, ETH_HLEN, &p))
		return NEXT;
	if (parse_udp(skb, &p))
		return forward(skb, &p);
	heed_too_big(skb, &p);
	return NEXT;
}
