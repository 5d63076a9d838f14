/*
 * relay_ticket.h: a game client's part of Relay's tickets, for C99 and C++.
 *
 * Copy this file into the game, and include it anywhere. It allocates nothing, opens no socket, reads no clock and has
 * no global state. The game moves the bytes and tells the time. Its structs can be copied, and need no cleanup.
 * One struct is for one thread at a time. example.c shows both protocols, and docs/ticket-format.md has the rules.
 *
 * On UDP, with the socket that the game plays on:
 *
 *     relay_ticket_parse(&ticket, text, strlen(text));
 *     relay_udp_init(&client, &ticket, 0, wall_clock_in_nanoseconds, now);
 *
 *     each frame:           if ((size = relay_udp_poll(&client, now, &hello)) > 0) send the hello;
 *     for each datagram
 *     from the relay:       if (relay_udp_receive(&client, data, size, now) == RELAY_FOR_GAME) give it to the game;
 *     to send a datagram:   if (relay_udp_joined(&client)) { send it as it is; relay_udp_sent(&client, now); }
 *
 * Don't connect() the socket or bind it to one address, and treat a failed send or receive as a lost datagram. Windows
 * fails a receive with WSAECONNRESET or WSAENETRESET after an ICMP error, as while an edge restarts. Then the session
 * goes on when the player's address changes. An edge doesn't answer a ticket that it refuses, so give up on a first
 * welcome after some ten seconds.
 */
#ifndef RELAY_TICKET_H
#define RELAY_TICKET_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    RELAY_CHANNELS = 16, /* how many UDP sessions a player can have with one port of a server */
    RELAY_MAX_HELLO_SIZE = 468,

    /* Names that end in an underscore are private, as is every field that has no comment. */
    RELAY_MAGIC_ = 8,
    RELAY_HEADER_ = 9,
    RELAY_MAC_ = 16,
    RELAY_COOKIE_ = 24,
    RELAY_MAX_BODY_ = 394,
    RELAY_CHALLENGE_SIZE_ = 49,
    RELAY_WELCOME_SIZE_ = 61,

    RELAY_KIND_HELLO_ = 1,
    RELAY_KIND_CHALLENGE_ = 2,
    RELAY_KIND_WELCOME_ = 3,
    RELAY_KIND_MASK_ = 4,

    /* Times are in milliseconds. */
    RELAY_FIRST_RETRY_ = 250,
    RELAY_LAST_RETRY_ = 1000,
    RELAY_KEEPALIVE_ = 5000,
    RELAY_MIN_PATIENCE_ = 300,
    RELAY_QUICK_TRIES_ = 4,
    RELAY_COOKIE_TRIES_ = 2,
    RELAY_STREAM_HELLOS_ = 3
};

/* A ticket holds a secret, so keep it out of logs. */
typedef struct relay_ticket {
    uint8_t body[RELAY_MAX_BODY_], tag[RELAY_MAC_], secret[RELAY_MAC_];
    size_t body_size;
} relay_ticket;

/* What a datagram from the relay has turned out to be. Only the first is the game's business. */
typedef enum relay_outcome { RELAY_FOR_GAME, RELAY_IGNORED, RELAY_CHALLENGED, RELAY_WELCOMED } relay_outcome;

typedef enum relay_tcp_state { RELAY_TCP_JOINING, RELAY_TCP_JOINED, RELAY_TCP_FAILED } relay_tcp_state;

typedef struct relay_hello_ {
    uint64_t next_nonce;
    uint8_t channel, cookie[RELAY_COOKIE_], message[RELAY_MAX_HELLO_SIZE];
    size_t size;
} relay_hello_;

typedef struct relay_udp {
    relay_ticket ticket; /* The newest, which each welcome renews. Use it for any further socket. */
    relay_hello_ hello;
    uint8_t held_cookie[RELAY_COOKIE_], abandoned_cookie[RELAY_COOKIE_], abandoned_mac[RELAY_MAC_];
    int joined, placed, pending, answering, held, abandoned, waiting;
    unsigned tries, unwelcomed;
    uint64_t due, waiting_since, patience, heard_until;
} relay_udp;

typedef struct relay_tcp {
    relay_ticket ticket;   /* The newest. */
    relay_tcp_state state; /* Once it is RELAY_TCP_JOINED, the connection is the game's. If RELAY_TCP_FAILED, close it. */
    relay_hello_ hello;
    uint8_t reply[RELAY_WELCOME_SIZE_];
    size_t reply_size;
    int unsent, hellos;
} relay_tcp;

/* Reads a ticket's text, which may have space around it. Returns 1, or 0 if it is no ticket. */
static inline int relay_ticket_parse(relay_ticket *t, const char *text, size_t size);

/* Returns the Unix time from which an edge refuses the ticket. */
static inline uint32_t relay_ticket_expires(const relay_ticket *t);

/*
 * Starts a UDP session, whose first hello is due at once. Each of a player's sockets to one port needs a channel of
 * its own, below RELAY_CHANNELS. Nonces count up from the given one, which must be far from any earlier run's: pass
 * the wall clock in nanoseconds, or 64 random bits. Here and below, now is a monotonic clock's time in milliseconds.
 * It must not wrap, as a 32-bit count of ticks does. Returns 1, or 0 if the channel is too high or t holds no ticket.
 */
static inline int relay_udp_init(relay_udp *c, const relay_ticket *t, uint8_t channel, uint64_t nonce, uint64_t now);

/* Returns the size of the hello that is to be sent now, or 0. *hello is valid until the next call with c. */
static inline size_t relay_udp_poll(relay_udp *c, uint64_t now, const uint8_t **hello);

/* Returns when relay_udp_poll next has a hello, for a loop that sleeps. Any other call may change that. */
static inline uint64_t relay_udp_due(const relay_udp *c);

/* Takes each datagram that comes from the relay's address and port. */
static inline relay_outcome relay_udp_receive(relay_udp *c, const void *data, size_t size, uint64_t now);

/* Reports whether there has been a welcome. From then on the game may send, whatever becomes of later hellos. */
static inline int relay_udp_joined(const relay_udp *c);

/* Notes that the game has sent a datagram. If nothing comes back, a hello asks whether the address has changed. */
static inline void relay_udp_sent(relay_udp *c, uint64_t now);

/* Makes a hello due at once. Call it when the system reports another network, or the game opens a new socket. */
static inline void relay_udp_network_changed(relay_udp *c, uint64_t now);

/* Starts the handshake of a new TCP connection. It comes before any of the game's bytes, and before TLS. */
static inline void relay_tcp_init(relay_tcp *c, const relay_ticket *t, uint64_t nonce);

/* Returns the size of the hello that is to be written now, or 0. It returns each hello once. */
static inline size_t relay_tcp_poll(relay_tcp *c, const uint8_t **hello);

/* Returns how many bytes can be read without taking any of the game's. It is 0 once the handshake is over. */
static inline size_t relay_tcp_wanted(const relay_tcp *c);

/* Takes bytes from the connection, in pieces of any size. Returns how many were the relay's; the rest are the game's. */
static inline size_t relay_tcp_receive(relay_tcp *c, const void *data, size_t size);

/* ---- SHA-256 (FIPS 180-4) and HMAC (RFC 2104) ---- */

typedef struct relay_sha256_ {
    uint32_t state[8];
    uint8_t block[64];
    size_t size;
} relay_sha256_;

static inline uint32_t relay_load32_(const uint8_t *b) {
    return (uint32_t)b[0] << 24 | (uint32_t)b[1] << 16 | (uint32_t)b[2] << 8 | (uint32_t)b[3];
}

static inline void relay_store_(uint8_t *b, uint64_t value, size_t size) {
    for (; size > 0; value >>= 8) b[--size] = (uint8_t)value;
}

static inline uint32_t relay_rotate_(uint32_t x, unsigned n) { return x >> n | x << (32 - n); }

static inline void relay_sha256_compress_(relay_sha256_ *h) {
    static const uint32_t k[64] = {
        0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
        0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
        0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
        0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
        0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
        0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
        0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
        0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};
    uint32_t w[64], v[8];
    for (size_t i = 0; i < 16; i++) w[i] = relay_load32_(h->block + 4 * i);
    for (size_t i = 16; i < 64; i++) {
        uint32_t s0 = relay_rotate_(w[i - 15], 7) ^ relay_rotate_(w[i - 15], 18) ^ w[i - 15] >> 3;
        uint32_t s1 = relay_rotate_(w[i - 2], 17) ^ relay_rotate_(w[i - 2], 19) ^ w[i - 2] >> 10;
        w[i] = w[i - 16] + s0 + w[i - 7] + s1;
    }
    memcpy(v, h->state, sizeof v);
    for (size_t i = 0; i < 64; i++) {
        uint32_t s0 = relay_rotate_(v[0], 2) ^ relay_rotate_(v[0], 13) ^ relay_rotate_(v[0], 22);
        uint32_t s1 = relay_rotate_(v[4], 6) ^ relay_rotate_(v[4], 11) ^ relay_rotate_(v[4], 25);
        uint32_t t1 = v[7] + s1 + ((v[4] & v[5]) ^ (~v[4] & v[6])) + k[i] + w[i];
        uint32_t t2 = s0 + ((v[0] & v[1]) ^ (v[0] & v[2]) ^ (v[1] & v[2]));
        memmove(v + 1, v, 7 * sizeof v[0]);
        v[4] += t1;
        v[0] = t1 + t2;
    }
    for (size_t i = 0; i < 8; i++) h->state[i] += v[i];
}

static inline void relay_sha256_init_(relay_sha256_ *h) {
    static const uint32_t initial[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                        0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
    memcpy(h->state, initial, sizeof initial);
    h->size = 0;
}

static inline void relay_sha256_byte_(relay_sha256_ *h, uint8_t byte) {
    h->block[h->size++ % 64] = byte;
    if (h->size % 64 == 0) relay_sha256_compress_(h);
}

static inline void relay_sha256_write_(relay_sha256_ *h, const uint8_t *data, size_t size) {
    for (size_t i = 0; i < size; i++) relay_sha256_byte_(h, data[i]);
}

static inline void relay_sha256_finish_(relay_sha256_ *h, uint8_t sum[32]) {
    uint8_t bits[8];
    relay_store_(bits, (uint64_t)h->size * 8, sizeof bits);
    relay_sha256_byte_(h, 0x80);
    while (h->size % 64 != 56) relay_sha256_byte_(h, 0);
    relay_sha256_write_(h, bits, sizeof bits);
    for (size_t i = 0; i < 8; i++) relay_store_(sum + 4 * i, h->state[i], 4);
}

static inline void relay_hmac_start_(relay_sha256_ *h, const relay_ticket *t, uint8_t pad) {
    relay_sha256_init_(h);
    for (size_t i = 0; i < 64; i++) relay_sha256_byte_(h, i < sizeof t->secret ? (uint8_t)(t->secret[i] ^ pad) : pad);
}

/* The MAC of data and then of 16 more bytes, if there are any, under the ticket's secret. */
static inline void relay_mac_(const relay_ticket *t, const uint8_t *data, size_t size, const uint8_t *more, uint8_t *mac) {
    relay_sha256_ h;
    uint8_t sum[32];
    relay_hmac_start_(&h, t, 0x36);
    relay_sha256_write_(&h, data, size);
    if (more) relay_sha256_write_(&h, more, RELAY_MAC_);
    relay_sha256_finish_(&h, sum);
    relay_hmac_start_(&h, t, 0x5c);
    relay_sha256_write_(&h, sum, sizeof sum);
    relay_sha256_finish_(&h, sum);
    memcpy(mac, sum, RELAY_MAC_);
}

/* Its time doesn't depend on where two MACs differ. */
static inline int relay_mac_equal_(const uint8_t *a, const uint8_t *b) {
    volatile unsigned difference = 0;
    for (size_t i = 0; i < RELAY_MAC_; i++) difference = difference | (unsigned)(a[i] ^ b[i]);
    return difference == 0;
}

/* ---- Tickets ---- */

static inline int relay_is_space_(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

static inline int relay_ticket_parse(relay_ticket *t, const char *text, size_t size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    uint8_t b[RELAY_MAX_BODY_ + 2 * RELAY_MAC_];
    size_t decoded = 0, player_at, body_size;
    uint32_t bits = 0;
    unsigned count = 0;

    memset(t, 0, sizeof *t);
    while (size > 0 && relay_is_space_(text[0])) text++, size--;
    while (size > 0 && relay_is_space_(text[size - 1])) size--;
    while (size > 0 && text[size - 1] == '=') size--;
    if (size % 4 == 1 || size > sizeof b / 3 * 4) return 0;
    for (size_t i = 0; i < size; i++) {
        const char *digit = (const char *)memchr(digits, text[i], 64);
        if (!digit) return 0;
        bits = (bits & 0xff) << 6 | (uint32_t)(digit - digits);
        if ((count += 6) >= 8) b[decoded++] = (uint8_t)(bits >> (count -= 8));
    }

    /* The version, two times, and two names that each follow their length. */
    if (decoded < 10 || b[0] != 1 || b[9] == 0) return 0;
    player_at = 10 + (size_t)b[9];
    if (decoded <= player_at || b[player_at] == 0 || b[player_at] > 128) return 0;
    body_size = player_at + 1 + b[player_at];
    if (decoded != body_size + sizeof t->tag + sizeof t->secret) return 0;
    memcpy(t->body, b, t->body_size = body_size);
    memcpy(t->tag, b + body_size, sizeof t->tag);
    memcpy(t->secret, b + body_size + sizeof t->tag, sizeof t->secret);
    return 1;
}

static inline uint32_t relay_ticket_expires(const relay_ticket *t) { return relay_load32_(t->body + 5); }

/* ---- Messages ---- */

static inline const char *relay_magic_(void) { return "\367RELAYT\001"; }

static inline int relay_is_message_(const uint8_t *b, size_t size) {
    return size >= RELAY_MAGIC_ && memcmp(b, relay_magic_(), RELAY_MAGIC_) == 0;
}

static inline uint8_t *relay_append_(uint8_t *end, const void *data, size_t size) {
    memcpy(end, data, size);
    return end + size;
}

static inline void relay_hello_next_(relay_hello_ *h, const relay_ticket *t) {
    uint8_t *end = relay_append_(h->message, relay_magic_(), RELAY_MAGIC_);
    *end++ = RELAY_KIND_HELLO_;
    *end++ = h->channel;
    relay_store_(end, h->next_nonce++, 8);
    end = relay_append_(end + 8, h->cookie, sizeof h->cookie);
    end = relay_append_(end, t->body, t->body_size);
    end = relay_append_(end, t->tag, sizeof t->tag);
    h->size = (size_t)(end - h->message);
    relay_mac_(t, h->message, h->size, NULL, end);
    h->size += RELAY_MAC_;
}

static inline const uint8_t *relay_hello_mac_(const relay_hello_ *h) { return h->message + h->size - RELAY_MAC_; }

static inline size_t relay_reply_size_(const uint8_t *header) {
    return header[RELAY_MAGIC_] == RELAY_KIND_WELCOME_ ? RELAY_WELCOME_SIZE_ : RELAY_CHALLENGE_SIZE_;
}

/* Returns the kind of an authentic reply to the hello that has the given MAC, or else 0. */
static inline int relay_reply_kind_(const relay_ticket *t, const uint8_t *hello_mac, const uint8_t *b, size_t size) {
    uint8_t mac[RELAY_MAC_];
    if (size < RELAY_CHALLENGE_SIZE_ || size > RELAY_WELCOME_SIZE_ || size != relay_reply_size_(b)) return 0;
    relay_mac_(t, b, size - RELAY_MAC_, hello_mac, mac);
    return relay_mac_equal_(mac, b + size - RELAY_MAC_) ? b[RELAY_MAGIC_] : 0;
}

static inline void relay_ticket_renew_(relay_ticket *t, const uint8_t *welcome) {
    const uint8_t kind = RELAY_KIND_MASK_, *expires = welcome + RELAY_HEADER_, *tag = expires + 4, *masked = tag + RELAY_MAC_;
    uint8_t mask[RELAY_MAC_];
    relay_mac_(t, &kind, 1, tag, mask);
    memcpy(t->body + 5, expires, 4);
    memcpy(t->tag, tag, sizeof t->tag);
    for (size_t i = 0; i < sizeof mask; i++) t->secret[i] = (uint8_t)(masked[i] ^ mask[i]);
}

/* ---- UDP ---- */

static inline void relay_udp_new_hello_(relay_udp *c) {
    relay_hello_next_(&c->hello, &c->ticket);
    c->pending = 1;
    c->tries = 0;
    c->answering = c->held = 0;
}

static inline void relay_udp_answer_(relay_udp *c, const uint8_t *cookie) {
    memcpy(c->hello.cookie, cookie, sizeof c->hello.cookie);
    relay_udp_new_hello_(c);
    c->answering = 1;
}

static inline int relay_udp_init(relay_udp *c, const relay_ticket *t, uint8_t channel, uint64_t nonce, uint64_t now) {
    relay_ticket given = *t; /* which may be c's own */
    memset(c, 0, sizeof *c);
    c->ticket = given;
    c->hello.channel = channel;
    c->hello.next_nonce = nonce;
    c->patience = RELAY_MIN_PATIENCE_;
    relay_udp_network_changed(c, now);
    return channel < RELAY_CHANNELS && given.body_size > 0;
}

static inline uint64_t relay_udp_due(const relay_udp *c) {
    uint64_t probe = c->waiting_since + c->patience;
    return !c->pending && c->waiting && probe < c->due ? probe : c->due;
}

static inline size_t relay_udp_poll(relay_udp *c, uint64_t now, const uint8_t **hello) {
    static const uint8_t no_cookie[RELAY_COOKIE_] = {0};
    if (now < relay_udp_due(c)) return 0;
    if (!c->pending) {
        /* The game has gone unanswered, perhaps only because its server has little to say. */
        if (now < c->due && (c->patience *= 2) > RELAY_KEEPALIVE_) c->patience = RELAY_KEEPALIVE_;
        relay_udp_new_hello_(c);
    } else if (c->held) {
        relay_udp_answer_(c, c->held_cookie);
    } else if (c->tries >= RELAY_COOKIE_TRIES_ && memcmp(c->hello.cookie, no_cookie, sizeof no_cookie) != 0) {
        /* An edge ignores a cookie that is older than the session's. On a slow path the welcome is still to come. */
        memcpy(c->abandoned_mac, relay_hello_mac_(&c->hello), sizeof c->abandoned_mac);
        memcpy(c->abandoned_cookie, c->hello.cookie, sizeof c->abandoned_cookie);
        c->abandoned = 1;
        memset(c->hello.cookie, 0, sizeof c->hello.cookie);
        relay_udp_new_hello_(c);
    }
    c->tries++;
    if (++c->unwelcomed <= RELAY_QUICK_TRIES_) {
        c->due = now + RELAY_FIRST_RETRY_;
    } else if (c->unwelcomed == RELAY_QUICK_TRIES_ + 1) {
        c->due = now + 2 * RELAY_FIRST_RETRY_;
    } else {
        c->due = now + RELAY_LAST_RETRY_;
    }
    *hello = c->hello.message;
    return c->hello.size;
}

/*
 * A challenge is answered at once only if there is a reason to expect one. Otherwise its cookie may be for the address of
 * someone who has copied the hello, and an answer would let them move the session, so the real welcome gets time to arrive.
 * The wait also keeps two edges that each refuse the other's cookie from being asked without pause.
 */
static inline void relay_udp_challenged_(relay_udp *c, const uint8_t *cookie, uint64_t now) {
    int unexpected = c->answering || (c->placed && now < c->heard_until);
    if (!unexpected && !c->held) {
        relay_udp_answer_(c, cookie);
        c->due = now;
        return;
    }
    if (!c->held && now + RELAY_FIRST_RETRY_ > c->due) c->due = now + RELAY_FIRST_RETRY_;
    memcpy(c->held_cookie, cookie, sizeof c->held_cookie);
    c->held = 1;
}

static inline relay_outcome relay_udp_receive(relay_udp *c, const void *data, size_t size, uint64_t now) {
    const uint8_t *b = (const uint8_t *)data;
    int kind;
    if (!relay_is_message_(b, size)) {
        c->waiting = 0;
        c->heard_until = now + RELAY_MIN_PATIENCE_;
        if ((c->patience -= c->patience / 8) < RELAY_MIN_PATIENCE_) c->patience = RELAY_MIN_PATIENCE_;
        return RELAY_FOR_GAME;
    }
    if (!c->pending) return RELAY_IGNORED;

    kind = relay_reply_kind_(&c->ticket, relay_hello_mac_(&c->hello), b, size);
    if (kind == RELAY_KIND_CHALLENGE_) {
        relay_udp_challenged_(c, b + RELAY_HEADER_, now);
        return RELAY_CHALLENGED;
    }
    if (kind != RELAY_KIND_WELCOME_) {
        if (!c->abandoned || relay_reply_kind_(&c->ticket, c->abandoned_mac, b, size) != RELAY_KIND_WELCOME_) return RELAY_IGNORED;
        memcpy(c->hello.cookie, c->abandoned_cookie, sizeof c->hello.cookie); /* which has proved good */
    }

    relay_ticket_renew_(&c->ticket, b);
    c->joined = c->placed = 1;
    c->pending = c->abandoned = c->waiting = 0;
    c->unwelcomed = 0;
    c->due = now + RELAY_KEEPALIVE_;
    return RELAY_WELCOMED;
}

static inline int relay_udp_joined(const relay_udp *c) { return c->joined; }

static inline void relay_udp_sent(relay_udp *c, uint64_t now) {
    if (!c->waiting) c->waiting_since = now;
    c->waiting = 1;
}

static inline void relay_udp_network_changed(relay_udp *c, uint64_t now) {
    relay_udp_new_hello_(c);
    c->placed = c->abandoned = 0;
    c->unwelcomed = 0;
    c->due = now;
}

/* ---- TCP ---- */

static inline void relay_tcp_new_hello_(relay_tcp *c) {
    relay_hello_next_(&c->hello, &c->ticket);
    c->unsent = 1;
    c->hellos++;
    c->reply_size = 0;
}

static inline void relay_tcp_init(relay_tcp *c, const relay_ticket *t, uint64_t nonce) {
    relay_ticket given = *t; /* which may be c's own */
    memset(c, 0, sizeof *c);
    c->ticket = given;
    c->state = RELAY_TCP_JOINING;
    c->hello.next_nonce = nonce;
    relay_tcp_new_hello_(c);
}

static inline size_t relay_tcp_poll(relay_tcp *c, const uint8_t **hello) {
    if (!c->unsent || c->state != RELAY_TCP_JOINING) return 0;
    c->unsent = 0;
    *hello = c->hello.message;
    return c->hello.size;
}

static inline size_t relay_tcp_wanted(const relay_tcp *c) {
    if (c->state != RELAY_TCP_JOINING) return 0;
    return (c->reply_size < RELAY_HEADER_ ? (size_t)RELAY_HEADER_ : relay_reply_size_(c->reply)) - c->reply_size;
}

static inline void relay_tcp_take_reply_(relay_tcp *c) {
    int kind = relay_reply_kind_(&c->ticket, relay_hello_mac_(&c->hello), c->reply, c->reply_size);
    if (kind == RELAY_KIND_WELCOME_) {
        relay_ticket_renew_(&c->ticket, c->reply);
        c->state = RELAY_TCP_JOINED;
    } else if (kind == RELAY_KIND_CHALLENGE_ && c->hellos < RELAY_STREAM_HELLOS_) {
        memcpy(c->hello.cookie, c->reply + RELAY_HEADER_, sizeof c->hello.cookie);
        relay_tcp_new_hello_(c);
    } else {
        c->state = RELAY_TCP_FAILED;
    }
}

static inline size_t relay_tcp_receive(relay_tcp *c, const void *data, size_t size) {
    size_t used = 0;
    while (used < size && c->state == RELAY_TCP_JOINING) {
        c->reply[c->reply_size++] = ((const uint8_t *)data)[used++];
        if (c->reply_size == RELAY_MAGIC_ && !relay_is_message_(c->reply, c->reply_size)) {
            c->state = RELAY_TCP_FAILED;
        } else if (relay_tcp_wanted(c) == 0) {
            relay_tcp_take_reply_(c);
        }
    }
    return used;
}

#endif
