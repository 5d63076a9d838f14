// The tc program that forwards established UDP sessions. It applies no policy:
// the Go package fills its flow table, and its comment explains how order is kept.

#include <linux/if_packet.h>

#include "../../tc/parse.h"
#include "mtu_probe.h"
#include "rewrite.h"
#include "table.h"
#include "ticket.h"

struct counters {
	__u64 packets, bytes;
};

// What has been forwarded in each direction.
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, struct counters);
} totals SEC(".maps");

// Working memory that can't be on the stack: see parse.h. A CPU runs the
// program for one packet at a time.
struct scratch {
	struct packet packet;
	struct tuple tuple;
	__be64 payload_start;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct scratch);
} scratch_space SEC(".maps");

// punt leaves a datagram to the relay's socket, and with it all that follow,
// until the relay has sent the last of them. The sequence number travels as the
// datagram's receive timestamp.
static __always_inline int punt(struct __sk_buff *skb, struct flow_entry *entry, __u64 now)
{
	__u64 seq = now > entry->punt_seq ? now : entry->punt_seq + 1;

	entry->punt_seq = seq;
	// Every segment would carry the same number, so sending the first would resume too early.
	if (!skb->gso_size)
		skb->tstamp = seq;
	return NEXT;
}

// Conntrack on this host expires a session that bypasses it, and a stateful firewall
// would then drop the server's punted datagrams. So the player's direction is paused
// too: its next datagram goes through the socket, and recreates the conntrack entry.
static __always_inline void refresh_conntrack(const struct flow_entry *punted)
{
	struct flow_entry *reverse = array_lookup(&flow_table, punted->reverse);

	if (reverse && punted->flags & TO_PLAYER && reverse->punt_seq == SEQ_FORWARDING)
		reverse->punt_seq = SEQ_PAUSED;
}

static __always_inline void count(struct flow_entry *entry, const struct packet *p)
{
	struct counters *total = array_lookup(&totals, entry->flags & TO_PLAYER);
	__u64 bytes = payload_size(p);

	// A game with several threads can send one flow from several CPUs.
	__sync_fetch_and_add(&entry->packets, 1);
	__sync_fetch_and_add(&entry->bytes, bytes);
	if (total) {
		total->packets++;
		total->bytes += bytes;
	}
}

static __always_inline int forward(struct __sk_buff *skb, struct scratch *s)
{
	struct packet *p = &s->packet;
	struct tuple *to = &s->tuple;
	struct flow_entry *entry = flow_lookup(&p->tuple);
	if (!entry)
		return NEXT;

	// The entry may have been reused for another session since the lookup. If it
	// still matches after it has been copied, the copy is good.
	*to = entry->rewrite;
	asm volatile("" ::: "memory");
	if (!matches(&p->tuple, entry) || skb->ifindex != entry->in_ifindex)
		return NEXT;

	// A hello has no order among the game's datagrams, so it pauses nothing.
	if (entry->flags & HAS_HELLOS && !skb->gso_size && is_hello(skb, p, &s->payload_start))
		return NEXT;

	__u64 now = bpf_ktime_get_ns();
	entry->last_seen = now;
	observe(&entry->arrivals, now);
	p->dont_fragment = entry->quic_size && payload_size(p) > entry->quic_size;
	if (entry->punt_seq != SEQ_FORWARDING || !p->rewritable || skb->gso_size || skb->len - ETH_HLEN > entry->mtu ||
	    may_be_mtu_probe(skb, p) || !rewrite(skb, p, to)) {
		refresh_conntrack(entry);
		return punt(skb, entry, now);
	}
	count(entry, p);
	skb->mark = 0;
	return bpf_redirect_neigh(entry->out_ifindex, NULL, 0, 0);
}

// parse_too_big returns the MTU that an ICMP error reports, and makes p the datagram
// that it is about. For any other packet it returns 0.
static __always_inline __u32 parse_too_big(struct __sk_buff *skb, struct packet *p)
{
	if (!parse_icmp(skb, p) || (p->tuple.version == 4 ? p->icmp.type != 3 || p->icmp.code != 4 : p->icmp.type != 2))
		return 0;
	__u32 mtu = bpf_ntohs(p->icmp.mtu);

	return parse_ip(skb, p->transport + sizeof(p->icmp), p) && parse_udp(skb, p) ? mtu : 0;
}

// A redirect ignores the path's MTU. So when an ICMP error reports one, larger
// datagrams are punted to the socket, which fragments all but MTU probes.
static __always_inline void update_path_mtu(struct __sk_buff *skb, struct packet *p, struct tuple *reply)
{
	__u32 mtu = parse_too_big(skb, p);
	if (!mtu)
		return;

	// The error quotes a rewritten datagram, whose replies match the reverse entry.
	__builtin_memcpy(reply->src, p->tuple.dst, sizeof(reply->src));
	__builtin_memcpy(reply->dst, p->tuple.src, sizeof(reply->dst));
	reply->sport = p->tuple.dport;
	reply->dport = p->tuple.sport;
	reply->version = p->tuple.version;
	struct flow_entry *entry = flow_lookup(reply);
	if (entry)
		entry = array_lookup(&flow_table, entry->reverse);
	if (entry && mtu < entry->mtu)
		entry->mtu = mtu;
}

SEC("tcx/ingress")
int relay_forward(struct __sk_buff *skb)
{
	struct scratch *s = array_lookup(&scratch_space, 0);

	if (!s || skb->pkt_type != PACKET_HOST || skb->vlan_present || !parse_ip(skb, ETH_HLEN, &s->packet))
		return NEXT;
	if (parse_udp(skb, &s->packet))
		return forward(skb, s);
	update_path_mtu(skb, &s->packet, &s->tuple);
	return NEXT;
}
