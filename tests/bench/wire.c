/*
 * wire NEAR FAR RTT_MS MBIT LOSS
 * Makes two TUN devices, and carries IP packets between them, since this kernel may lack netem.
 * Each way has half the delay and that chance of loss. Towards NEAR there is also a bottleneck,
 * with a queue of one round trip. It ends with its standard input.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum { MTU = 1500, SLOTS = 1 << 14 };

struct way {
    int from;
    int to;
    double seconds_per_byte;
    double free_at;
    size_t first;
    size_t count;
    struct {
        double due_at;
        ssize_t length;
        char bytes[MTU];
    } packets[SLOTS];
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int open_device(const char *name)
{
    struct ifreq request = {.ifr_flags = IFF_TUN | IFF_NO_PI};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    const int device = open("/dev/net/tun", O_RDWR | O_NONBLOCK);
    if (device < 0 || ioctl(device, TUNSETIFF, &request) != 0) {
        perror(name);
        exit(1);
    }
    return device;
}

static void admit(struct way *way, double rtt, double loss)
{
    while (way->count < SLOTS) {
        const size_t slot = (way->first + way->count) % SLOTS;
        const ssize_t length = read(way->from, way->packets[slot].bytes, MTU);
        if (length <= 0) {
            return;
        }
        const double at = now();
        if (way->free_at - at < rtt && drand48() >= loss) {
            way->free_at =
                (way->free_at > at ? way->free_at : at) + way->seconds_per_byte * (double)length;
            way->packets[slot].due_at = way->free_at + rtt / 2;
            way->packets[slot].length = length;
            way->count++;
        }
    }
}

static void deliver(struct way *way)
{
    for (const double at = now(); way->count > 0 && way->packets[way->first].due_at <= at;) {
        const size_t length = (size_t)way->packets[way->first].length;
        /* EIO only says that the device is not up yet. */
        if (write(way->to, way->packets[way->first].bytes, length) < 0 && errno != EIO) {
            perror("a packet was not delivered");
        }
        way->first = (way->first + 1) % SLOTS;
        way->count--;
    }
}

int main(int argc, char **argv)
{
    static struct way ways[2];
    if (argc != 6) {
        return 100;
    }
    ways[0].to = ways[1].from = open_device(argv[1]);
    ways[0].from = ways[1].to = open_device(argv[2]);
    ways[0].seconds_per_byte = 8 / (1e6 * strtod(argv[4], NULL));
    const double rtt = strtod(argv[3], NULL) / 1000;
    const double loss = strtod(argv[5], NULL);
    puts("{}");
    fflush(stdout);
    /* Turns of half a millisecond cost far less than waking for each packet. */
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    while (ppoll(&input, 1, &(struct timespec){.tv_nsec = 500000}, NULL) == 0) {
        for (size_t i = 0; i < 2; i++) {
            admit(&ways[i], rtt, loss);
            deliver(&ways[i]);
        }
    }
    return 0;
}
