/*
 * A client of relay_ticket.h for POSIX. It sends what it reads from standard input, and prints what the server sends.
 *
 *     cc -o example example.c
 *     RELAY_TICKET=... ./example udp play.example.com 20000
 */
#define _POSIX_C_SOURCE 200809L

#include <arpa/inet.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "relay_ticket.h"

enum { JOIN_TIMEOUT_MS = 10000 };

static const char no_answer[] = "no answer: an edge doesn't answer a ticket that it refuses, and `relay check` says why";
static uint8_t buffer[65536];

static void die(const char *why) {
    fprintf(stderr, "%s\n", why);
    exit(1);
}

static uint64_t nanoseconds(clockid_t clock) {
    struct timespec t;
    clock_gettime(clock, &t);
    return (uint64_t)t.tv_sec * 1000000000 + (uint64_t)t.tv_nsec;
}

static uint64_t now(void) { return nanoseconds(CLOCK_MONOTONIC) / 1000000; }

static int until(uint64_t due) {
    uint64_t at = now();
    return due > at ? (int)(due - at) : 0;
}

static void print(ssize_t size) {
    fwrite(buffer, 1, (size_t)size, stdout);
    fflush(stdout);
}

static void play_udp(int fd, const struct addrinfo *relay, const relay_ticket *ticket) {
    const uint64_t give_up = now() + JOIN_TIMEOUT_MS;
    relay_udp client;
    relay_udp_init(&client, ticket, 0, nanoseconds(CLOCK_REALTIME), now());

    for (;;) {
        /* The socket isn't connected and errors are ignored, so that the session outlasts a change of network. */
        const uint8_t *hello;
        size_t hello_size = relay_udp_poll(&client, now(), &hello);
        if (hello_size > 0) sendto(fd, hello, hello_size, 0, relay->ai_addr, relay->ai_addrlen);
        if (!relay_udp_joined(&client) && now() > give_up) die(no_answer);

        struct pollfd ready[2] = {{fd, POLLIN, 0}, {relay_udp_joined(&client) ? STDIN_FILENO : -1, POLLIN, 0}};
        poll(ready, 2, until(relay_udp_due(&client)));
        if (ready[0].revents) {
            struct sockaddr_storage from;
            socklen_t from_size = sizeof from;
            ssize_t size = recvfrom(fd, buffer, sizeof buffer, 0, (struct sockaddr *)&from, &from_size);
            int from_relay = size >= 0 && from_size == relay->ai_addrlen && memcmp(&from, relay->ai_addr, from_size) == 0;
            if (from_relay && relay_udp_receive(&client, buffer, (size_t)size, now()) == RELAY_FOR_GAME) print(size);
        }
        if (ready[1].revents) {
            ssize_t size = read(STDIN_FILENO, buffer, 1200);
            if (size <= 0) return;
            sendto(fd, buffer, (size_t)size, 0, relay->ai_addr, relay->ai_addrlen);
            relay_udp_sent(&client, now());
        }
    }
}

static void play_tcp(int fd, const struct addrinfo *relay, const relay_ticket *ticket) {
    const uint64_t give_up = now() + JOIN_TIMEOUT_MS;
    struct pollfd ready[2] = {{fd, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
    ssize_t size;
    relay_tcp client;
    relay_tcp_init(&client, ticket, nanoseconds(CLOCK_REALTIME));

    if (connect(fd, relay->ai_addr, relay->ai_addrlen) != 0) die("can't connect");
    while (client.state == RELAY_TCP_JOINING) {
        const uint8_t *hello;
        size_t hello_size = relay_tcp_poll(&client, &hello);
        if (hello_size > 0 && write(fd, hello, hello_size) != (ssize_t)hello_size) die("can't write");
        if (poll(ready, 1, until(give_up)) != 1 || (size = read(fd, buffer, relay_tcp_wanted(&client))) <= 0) die(no_answer);
        relay_tcp_receive(&client, buffer, (size_t)size);
    }
    if (client.state == RELAY_TCP_FAILED) die("what came is not a welcome");

    /* From here on the connection is the game's. */
    while (poll(ready, 2, -1) > 0) {
        if (ready[0].revents) {
            if ((size = read(fd, buffer, sizeof buffer)) <= 0) return;
            print(size);
        }
        if (ready[1].revents) {
            if ((size = read(STDIN_FILENO, buffer, sizeof buffer)) <= 0) return;
            if (write(fd, buffer, (size_t)size) != size) die("can't write");
        }
    }
}

int main(int argc, char **argv) {
    const char *text = getenv("RELAY_TICKET");
    struct addrinfo hints = {0}, *relay;
    relay_ticket ticket;
    int fd;

    if (argc != 4 || !text) die("usage: RELAY_TICKET=... example udp|tcp HOST PORT");
    if (!relay_ticket_parse(&ticket, text, strlen(text))) die("RELAY_TICKET is not a ticket");
    hints.ai_socktype = strcmp(argv[1], "tcp") == 0 ? SOCK_STREAM : SOCK_DGRAM;
    if (getaddrinfo(argv[2], argv[3], &hints, &relay) != 0) die("can't find the relay's address");
    if ((fd = socket(relay->ai_family, relay->ai_socktype, 0)) < 0) die("can't open a socket");
    (hints.ai_socktype == SOCK_STREAM ? play_tcp : play_udp)(fd, relay, &ticket);
    freeaddrinfo(relay);
    return close(fd);
}
