// Recognizing path MTU probes. This must match every datagram that the UDP workers take for one.
#pragma once

#include "../../tc/parse.h"

#define ALWAYS_FITS 460
#define RAKNET_MAGIC_START 0x00ffff00

static __always_inline __u32 payload_size(const struct packet *p)
{
	return p->length - sizeof(p->udp);
}

// RakNet's and LiteNetLib's probes are few, so whatever starts like one is punted.
static __always_inline bool may_be_mtu_probe(struct __sk_buff *skb, struct packet *p)
{
	if (payload_size(p) <= ALWAYS_FITS || !LOAD(skb, p->transport + sizeof(p->udp) + 1, p->after_first_byte))
		return false;
	return p->after_first_byte == RAKNET_MAGIC_START || p->after_first_byte == payload_size(p);
}
