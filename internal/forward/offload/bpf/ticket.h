// Recognizing the hellos of a session that has a ticket. They are for the relay, and not for the game.
#pragma once

#include "mtu_probe.h"

#define TICKET_MAGIC 0xf752454c41595401 // as in internal/wire/ticket

// start is working memory.
static __always_inline bool is_hello(struct __sk_buff *skb, const struct packet *p, __be64 *start)
{
	return payload_size(p) >= sizeof(*start) && LOAD(skb, p->transport + sizeof(p->udp), *start) &&
	       *start == bpf_cpu_to_be64(TICKET_MAGIC);
}
