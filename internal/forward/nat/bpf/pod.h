// The programs in a game's Pod. They swap an edge's address for the player's, and back.
#pragma once

#include "translate.h"

#define LOOPBACK_IFINDEX 1

// From package encap.
#define FORMAT_IPV4 0x14
#define FORMAT_IPV6 0x16
#define FORMAT_MESSAGE 0x1c

// This is over twice the skew that a header's time may have, in milliseconds.
#define CLOCK_SLACK (1 << 17)

// may_have_header is true of every encap header or message that is still valid, such as one from the next
// user of an edge's source port. Of random payloads it is true of about one in a million, which the agent delivers.
static __always_inline bool may_have_header(struct __sk_buff *skb, struct work *w, const struct entry *e)
{
	if (!LOAD(skb, w->packet.transport + sizeof(struct udphdr), w->encap) ||
	    (w->encap.format != FORMAT_IPV4 && w->encap.format != FORMAT_IPV6 && w->encap.format != FORMAT_MESSAGE))
		return false;
	__u32 now = bpf_ktime_get_ns() / 1000000 + e->clock;

	return bpf_ntohl(w->encap.time) - now + CLOCK_SLACK < 2 * CLOCK_SLACK;
}

// is_other_connection reports whether a segment belongs to a connection to the agent's own socket, which has
// had the edge's source port before or after the entry's. A resumable connection's port is never used for those.
static __always_inline bool is_other_connection(const struct work *w, const struct entry *e)
{
	if (e->flags & RESUMABLE)
		return false;
	if (!(e->seen & SYN))
		return !is_syn(w);
	if (!is_syn(w) || bpf_ntohl(w->tcp.seq) == e->isn)
		return false;
	bpf_map_delete_elem(&translations, &w->packet.tuple);
	return true;
}

static __always_inline int pod(struct __sk_buff *skb, bool ingress)
{
	struct work *w = array_lookup(&work_space, 0);

	if (!w || !parse_ip(skb, ETH_HLEN, &w->packet))
		return NEXT;
	struct packet *p = &w->packet;

	// A game's datagrams take loopback if its port's outbound traffic is captured.
	if (skb->ifindex == LOOPBACK_IFINDEX && p->protocol != IPPROTO_UDP)
		return NEXT;
	if (!parse_ports(skb, w))
		return translate_error(skb, w);

	// The direction keeps a packet that arrives with the game's address from being sent to an edge.
	struct entry *e = lookup(skb, &p->tuple);
	if (!e || ingress == !!(e->flags & TO_PLAYER))
		return NEXT;
	if (has_tcp_header(p)) {
		if (ingress && is_other_connection(w, e))
			return NEXT;
		track(e, w);
	} else if (ingress && p->fragment != LATER_FRAGMENT && (e->flags & HEADERS_ONLY || may_have_header(skb, w, e))) {
		return NEXT;
	}
	return translate(skb, p, e);
}

SEC("tc")
int relay_pod_in(struct __sk_buff *skb)
{
	return pod(skb, true);
}

SEC("tc")
int relay_pod_out(struct __sk_buff *skb)
{
	return pod(skb, false);
}
