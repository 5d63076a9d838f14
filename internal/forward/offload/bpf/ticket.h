// Recognizing the hellos of a session that has a ticket. They are for the relay, and not for the game.
#pragma once

#include "mtu_probe.h"

#define TICKET_MAGIC 0xf752454c41595401 // as in internal/wire/ticket

static __always_inline bool is_hello(struct __sk_buff *skb, struct packet *p)
{
	return payload_size(p) >= sizeof(p->first_bytes) && LOAD(skb, p->transport + sizeof(p->udp), p->first_bytes) &&
	       p->first_bytes == bpf_cpu_to_be64(TICKET_MAGIC);
}
