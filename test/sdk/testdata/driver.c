/* Makes the calls of relay_ticket.h that standard input names, one on each line, and prints a line for each. It is C and C++. */
#include <stdio.h>
#include <stdlib.h>

#include "relay_ticket.h"

static void print_hex(const uint8_t *b, size_t size) {
    for (size_t i = 0; i < size; i++) printf("%02x", b[i]);
}

static void print_ticket(const relay_ticket *t) {
    print_hex(t->body, t->body_size);
    print_hex(t->tag, sizeof t->tag);
    print_hex(t->secret, sizeof t->secret);
    printf(" %lu", (unsigned long)relay_ticket_expires(t));
}

/* A line is a name, two numbers, and an x with bytes in hexadecimal. */
int main(void) {
    static char name[32], hex[4096];
    unsigned long long a, b;
    static relay_ticket ticket;
    static relay_udp udp;
    static relay_tcp tcp;

    while (scanf("%31s %llu %llu %4095s", name, &a, &b, hex) == 4) {
        size_t size = strlen(hex) / 2;
        uint8_t *data = (uint8_t *)calloc(size ? size : 1, 1); /* of the exact size, for a sanitizer */
        const uint8_t *hello = NULL;
        for (size_t i = 0; i < size; i++) sscanf(hex + 1 + 2 * i, "%2hhx", &data[i]);

        if (strcmp(name, "parse") == 0) {
            if (relay_ticket_parse(&ticket, (const char *)data, size)) print_ticket(&ticket);
        } else if (strcmp(name, "udp_init") == 0) {
            if (!relay_udp_init(&udp, &ticket, data[0], b, a)) printf("refused");
        } else if (strcmp(name, "udp_poll") == 0) {
            size = relay_udp_poll(&udp, a, &hello);
            print_hex(hello, size);
        } else if (strcmp(name, "udp_receive") == 0) {
            printf("%d", (int)relay_udp_receive(&udp, data, size, a));
        } else if (strcmp(name, "udp_sent") == 0) {
            relay_udp_sent(&udp, a);
        } else if (strcmp(name, "udp_network_changed") == 0) {
            relay_udp_network_changed(&udp, a);
        } else if (strcmp(name, "udp_state") == 0) {
            printf("%d %llu", relay_udp_joined(&udp), (unsigned long long)relay_udp_due(&udp));
        } else if (strcmp(name, "udp_ticket") == 0) {
            print_ticket(&udp.ticket);
        } else if (strcmp(name, "tcp_init") == 0) {
            relay_tcp_init(&tcp, &ticket, b);
        } else if (strcmp(name, "tcp_poll") == 0) {
            size = relay_tcp_poll(&tcp, &hello);
            print_hex(hello, size);
        } else if (strcmp(name, "tcp_receive") == 0) {
            size = relay_tcp_receive(&tcp, data, size);
            printf("%lu %d", (unsigned long)size, (int)tcp.state);
        } else if (strcmp(name, "tcp_ticket") == 0) {
            print_ticket(&tcp.ticket);
        } else {
            return 1;
        }
        printf("\n");
        free(data);
    }
    return 0;
}
