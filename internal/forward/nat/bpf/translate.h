// Translating a packet by its entry, or an ICMP error by the entry of the flow that it is about.
//
// Checksums are adjusted and not made again, so damage stays detectable. Where the sender
// left one for a network card to finish, it covers only the addresses so far, and the helper
// needs to be told which part is which.
#pragma once

#include "table.h"

#define ICMP_CHECK 2
#define TCP_CHECK __builtin_offsetof(struct tcp_header, check)
#define UDP_CHECK __builtin_offsetof(struct udphdr, check)

// set_addresses changes the IP header at an offset. IPv6 has no checksum of its own to cancel the
// change, so the sum that a network card may have taken of the whole packet needs v6_flags.
static __always_inline bool set_addresses(struct __sk_buff *skb, __u32 at, const struct tuple *from, const struct tuple *to, __u64 v6_flags)
{
	if (from->version == 6)
		return !bpf_skb_store_bytes(skb, at + __builtin_offsetof(struct ipv6hdr, saddr), to, ADDRESSES_SIZE, v6_flags);
	return !bpf_skb_store_bytes(skb, at + __builtin_offsetof(struct iphdr, saddr), to->src, sizeof(__be32), 0) &&
	       !bpf_skb_store_bytes(skb, at + __builtin_offsetof(struct iphdr, daddr), to->dst, sizeof(__be32), 0) &&
	       !bpf_l3_csum_replace(skb, at + __builtin_offsetof(struct iphdr, check), csum(from, ADDRESSES_SIZE), csum(to, ADDRESSES_SIZE), sizeof(__u16));
}

static __always_inline bool set_ports(struct __sk_buff *skb, __u32 at, __u32 check, const struct tuple *from, const struct tuple *to, __u64 flags)
{
	return !bpf_skb_store_bytes(skb, at, &to->sport, sizeof(__be32), BPF_F_INVALIDATE_HASH) &&
	       !bpf_l4_csum_replace(skb, check, PORTS(from), PORTS(to), flags | sizeof(__be32));
}

static __always_inline bool adjust_for_addresses(struct __sk_buff *skb, __u32 check, const struct tuple *from, const struct tuple *to, __u64 flags)
{
	return !bpf_l4_csum_replace(skb, check, csum(from, ADDRESSES_SIZE), csum(to, ADDRESSES_SIZE), flags | sizeof(__u16));
}

// send_on leaves a packet on its way if that is right for its new destination too.
static __always_inline int send_on(struct __sk_buff *skb, const struct entry *e)
{
	if (!e->out_ifindex || (e->out_ifindex == skb->ifindex && !(e->flags & REROUTE)))
		return NEXT;
	return bpf_redirect_neigh(e->out_ifindex, NULL, 0, 0);
}

static __always_inline int translate(struct __sk_buff *skb, const struct packet *p, struct entry *e)
{
	bool udp = p->protocol == IPPROTO_UDP;
	__u32 check = p->transport + (udp ? UDP_CHECK : TCP_CHECK);
	__u64 flags = udp ? BPF_F_MARK_MANGLED_0 : 0;

	e->last_seen = bpf_ktime_get_ns();
	if (p->fragment == FIRST_FRAGMENT) {
		__u64 *slot = fragment_slot(p);

		if (slot)
			*slot = (__u64)p->fragment_id << 32 | PORTS(&p->tuple);
	}
	if (!set_addresses(skb, ETH_HLEN, &p->tuple, &e->rewrite, BPF_F_RECOMPUTE_CSUM))
		return TC_ACT_SHOT;
	if (p->fragment != LATER_FRAGMENT && (!set_ports(skb, p->transport, check, &p->tuple, &e->rewrite, flags) ||
					      !adjust_for_addresses(skb, check, &p->tuple, &e->rewrite, flags | BPF_F_PSEUDO_HDR)))
		return TC_ACT_SHOT;
	return send_on(skb, e);
}

// translate_error passes on "destination unreachable" and "packet too big", which path MTU discovery
// needs. An error travels as a reply to the packet that it quotes would, so it uses that entry.
// The quoted packet's own transport checksum is left as it is, since nothing checks it.
static __always_inline int translate_error(struct __sk_buff *skb, struct work *w)
{
	struct packet *p = &w->packet;
	bool v4 = p->tuple.version == 4;
	__u32 check = p->transport + ICMP_CHECK, quoted = p->transport + sizeof(p->icmp);

	if (!parse_icmp(skb, p) || (v4 ? p->icmp.type != 3 : p->icmp.type != 1 && p->icmp.type != 2))
		return NEXT;
	w->outer = p->tuple;
	if (!parse_ip(skb, quoted, p) || !LOAD(skb, p->transport, PORTS(&p->tuple)))
		return NEXT;
	p->tuple.protocol = p->protocol;
	reverse(&w->reverse, &p->tuple);
	const struct entry *e = lookup(skb, &w->reverse);
	if (!e)
		return NEXT;

	reverse(&w->reverse, &e->rewrite);
	if (!set_addresses(skb, ETH_HLEN, &w->outer, &e->rewrite, BPF_F_RECOMPUTE_CSUM) || !set_addresses(skb, quoted, &p->tuple, &w->reverse, 0) ||
	    !set_ports(skb, p->transport, check, &p->tuple, &w->reverse, 0))
		return TC_ACT_SHOT;
	if (!v4 && (!adjust_for_addresses(skb, check, &w->outer, &e->rewrite, BPF_F_PSEUDO_HDR) || !adjust_for_addresses(skb, check, &p->tuple, &w->reverse, 0)))
		return TC_ACT_SHOT;
	return send_on(skb, e);
}
