/* Preloaded into a test's processes: records their use of the network, and keeps it on loopback.
 *
 * Each bind, connection, datagram and name look-up adds a line to $LOOPBACK_GUARD_LOG:
 *     PROGRAM CALL inside|outside ADDRESS
 * A bind to every interface then gets loopback; anything else that is outside is refused.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name, ...) ((int (*)(__VA_ARGS__))dlsym(RTLD_NEXT, name))

static void record(const char *call, bool inside, const char *address) {
    const char *path = getenv("LOOPBACK_GUARD_LOG");
    int log = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (log < 0) return;
    const char *place = inside ? "inside" : "outside";
    dprintf(log, "%s %s %s %s\n", program_invocation_short_name, call, place, address);
    close(log);
}

/* Whether the address is a loopback one, or no internet address at all. */
static bool check(const char *call, const struct sockaddr *address, socklen_t size) {
    if (!address || (address->sa_family != AF_INET && address->sa_family != AF_INET6)) return true;
    char host[NI_MAXHOST] = "?";
    getnameinfo(address, size, host, sizeof host, nullptr, 0, NI_NUMERICHOST);
    bool inside = !strncmp(host, "127.", 4) || !strncmp(host, "::ffff:127.", 11) || !strcmp(host, "::1");
    record(call, inside, host);
    return inside;
}

static int refuse(void) {
    errno = ENETUNREACH;
    return -1;
}

int bind(int socket, __CONST_SOCKADDR_ARG argument, socklen_t size) {
    struct sockaddr_storage address;
    memcpy(&address, argument.__sockaddr__, size < sizeof address ? size : sizeof address);
    if (!check("bind", argument.__sockaddr__, size)) {
        if (address.ss_family == AF_INET)
            inet_pton(AF_INET, "127.0.0.1", &((struct sockaddr_in *)&address)->sin_addr);
        else
            inet_pton(AF_INET6, "::ffff:127.0.0.1", &((struct sockaddr_in6 *)&address)->sin6_addr);
    }
    return REAL("bind", int, void *, socklen_t)(socket, &address, size);
}

int connect(int socket, __CONST_SOCKADDR_ARG address, socklen_t size) {
    if (!check("connect", address.__sockaddr__, size)) return refuse();
    return REAL("connect", int, const void *, socklen_t)(socket, address.__sockaddr__, size);
}

ssize_t sendto(int socket, const void *data, size_t length, int flags,
               __CONST_SOCKADDR_ARG address, socklen_t size) {
    if (!check("sendto", address.__sockaddr__, size)) return refuse();
    return REAL("sendto", int, const void *, size_t, int, const void *, socklen_t)(
        socket, data, length, flags, address.__sockaddr__, size);
}

/* This machine's own name is answered as localhost, so that no name server is ever asked. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **result) {
    char own[256] = "";
    struct in6_addr parsed;
    gethostname(own, sizeof own - 1);
    if (name && inet_pton(AF_INET, name, &parsed) != 1 && inet_pton(AF_INET6, name, &parsed) != 1) {
        bool inside = !strcmp(name, "localhost") || !strcmp(name, own);
        record("lookup", inside, name);
        if (!inside) return EAI_NONAME;
        name = "localhost";
    }
    return REAL("getaddrinfo", const char *, const char *, const void *, void *)(
        name, service, hints, result);
}
