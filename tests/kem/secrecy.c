/*
 * kem-secrecy CHECK KERNEL [control] looks for two kinds of leak from the KEM's operations.
 *
 *  - "timing" marks the secrets undefined, for Valgrind to report what depends on them.
 *  - "stack" runs each on a 128 KiB stack for two seeds, and compares what is left there.
 *
 * With "control" it runs a leaky operation instead, which the check must catch.
 */
#include "kem/secret-key.h"

#include "crypto/secrets.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef MCTINY_VALGRIND
#include <memcheck.h>
#endif

enum { STACK_BYTES = 128 * 1024, GUARD_BYTES = 128 * 1024 };

static const struct kernel *kernel;
static void *workspace;
static uint8_t public_key[MCTINY_PUBLIC_KEY_BYTES];
static uint8_t ciphertext[MCTINY_CIPHERTEXT_BYTES];

static struct {
    uint8_t seed[SEED_BYTES];
    struct one_time_key one_time_key;
    uint8_t long_term_key[MCTINY_SECRET_KEY_BYTES];
    uint8_t error[ERROR_BYTES];
    uint8_t key[KEY_BYTES];
} secret;

static void generate_one_time_key(void)
{
    uint8_t *secret_key = (uint8_t *)&secret.one_time_key;
    mct_generate_one_time_key_on(kernel, public_key, secret_key, workspace, secret.seed);
}

static void generate_long_term_key(void)
{
    mct_generate_long_term_key_on(kernel, public_key, secret.long_term_key, workspace, secret.seed);
}

/* Both ways: a server's block, and a whole ciphertext. */
__attribute__((noinline)) static void encapsulate_unwiped(void)
{
    struct error_draws positions;
    mct_error_from_seed(&positions, secret.seed);
    mct_error_bits_on(kernel, secret.error, &positions, KEY_ROWS, BLOCK_COLUMNS);
    kernel->multiply_band(public_key, secret.error, BLOCK_ROW_BYTES);
    mct_error_bits_on(kernel, secret.error, &positions, 0, CODE_LENGTH);
    mct_syndrome_on(kernel, ciphertext, public_key, secret.error);
    mct_confirm(ciphertext, secret.key, ciphertext, secret.error);
}

static void encapsulate(void)
{
    encapsulate_unwiped();
    mct_wipe_stack();
}

static void decapsulate(void)
{
    mct_decapsulate_on(kernel, secret.key, ciphertext, (const uint8_t *)&secret.one_time_key);
}

static void decapsulate_long_term(void)
{
    mct_decapsulate_long_term_on(kernel, secret.key, ciphertext, secret.long_term_key);
}

/* Branches on the decoder's verdict, and leaves its stack unwiped. */
static void leak(void)
{
    if (kernel->decode(secret.error, &secret.one_time_key.code, ciphertext) == 0) {
        puts("rejected");
    }
}

struct operation {
    const char *name; /* NULL ends the list */
    void (*run)(void);
};

static const struct operation operations[] = {
    {"one-time key", generate_one_time_key},
    {"long-term key", generate_long_term_key},
    {"encapsulation", encapsulate},
    {"decapsulation", decapsulate},
    {"long-term decapsulation", decapsulate_long_term},
    {0},
};

static const struct operation control[] = {
    {"one-time key", generate_one_time_key},
    {"encapsulation", encapsulate},
    {"leak", leak},
    {0},
};

static int check_timing(const struct operation *list)
{
#ifdef MCTINY_VALGRIND
    for (; RUNNING_ON_VALGRIND && list->name != NULL; list++) {
        /* Its control bits are slow here, and a one-time key covers all its use of a kernel. */
        if (list->run == generate_long_term_key && kernel != mct_kernel(0)) {
            continue;
        }
        VALGRIND_MAKE_MEM_UNDEFINED(&secret, sizeof secret);
        list->run();
        printf("%s: ran\n", list->name);
    }
#endif
    if (list->name != NULL) {
        fputs("this check needs Valgrind, and a build with MCTINY_VALGRIND\n", stderr);
        return 1;
    }
    return 0;
}

enum { MAX_OPERATIONS = sizeof operations / sizeof *operations };

static uint8_t *stack;
static uint8_t residue[MAX_OPERATIONS][STACK_BYTES];

/* Keeps a copy of the stack below this frame after each operation. */
static void *run_and_record(void *argument)
{
    const struct operation *list = argument;
    /* The margin leaves out this function's own variables. */
    size_t below = (size_t)((uint8_t *)__builtin_frame_address(0) - stack) - 128;
    for (size_t i = 0; list[i].name != NULL; i++) {
        list[i].run();
        memcpy(residue[i], stack, below);
    }
    return NULL;
}

static void run_on_small_stack(const struct operation *list, uint8_t seed)
{
    memset(secret.seed, seed, SEED_BYTES);
    memset(stack, 0xa5, STACK_BYTES);
    pthread_attr_t attributes;
    pthread_t thread;
    if (pthread_attr_init(&attributes) != 0 ||
        pthread_attr_setstack(&attributes, stack, STACK_BYTES) != 0 ||
        pthread_create(&thread, &attributes, run_and_record, (void *)list) != 0 ||
        pthread_join(thread, NULL) != 0) {
        abort();
    }
    pthread_attr_destroy(&attributes);
}

static int check_stack(const struct operation *list)
{
    uint8_t *guard =
        mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (guard == MAP_FAILED ||
        mprotect(guard + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE) != 0) {
        perror("mmap");
        return 1;
    }
    stack = guard + GUARD_BYTES;

    static uint8_t first_residue[MAX_OPERATIONS][STACK_BYTES];
    run_on_small_stack(list, 1);
    memcpy(first_residue, residue, sizeof residue);
    run_on_small_stack(list, 2);
    for (size_t i = 0; list[i].name != NULL; i++) {
        bool same = memcmp(first_residue[i], residue[i], STACK_BYTES) == 0;
        printf("%s: %s\n", list[i].name, same ? "clean" : "leaves secrets");
    }
    return 0;
}

int main(int argc, char **argv)
{
    if (argc < 3 || mctiny_init() != MCTINY_OK) {
        fputs("usage: kem-secrecy timing|stack KERNEL [control]\n", stderr);
        return 1;
    }
    size_t rank = 0;
    while ((kernel = mct_kernel(rank)) != NULL && strcmp(kernel->name, argv[2]) != 0) {
        rank++;
    }
    workspace = malloc(mctiny_keygen_workspace_bytes());
    if (kernel == NULL || workspace == NULL) {
        fprintf(stderr, "%s: no such kernel on this CPU, or no memory\n", argv[2]);
        return 1;
    }
    const struct operation *list = argc > 3 ? control : operations;
    int status = strcmp(argv[1], "timing") == 0 ? check_timing(list) : check_stack(list);
    free(workspace);
    return status;
}
