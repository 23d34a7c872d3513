/* Put before a file in which a function has both its old and its new body. At some of its calls, the process forks
   for each way to vary the arguments, and runs one body in each child. The children start from the same memory, and
   each ends with a digest of what it saw as its exit status. UPFIX_TWIN names the log. No header is included. */
#ifndef UPFIX_TWIN
#define UPFIX_TWIN
extern char *upfix_twin_getenv(const char *) __asm__("getenv");
extern int upfix_twin_fork(void) __asm__("fork");
extern int upfix_twin_wait(int, int *, int) __asm__("waitpid");
extern int upfix_twin_open(const char *, int, ...) __asm__("open");
extern int upfix_twin_close(int) __asm__("close");
extern int upfix_twin_print(int, const char *, ...) __asm__("dprintf");
extern int upfix_twin_timer(int, const long *, long *) __asm__("setitimer");
extern void upfix_twin_exit(int) __asm__("_exit");
extern void *upfix_twin_zeroed(__SIZE_TYPE__, __SIZE_TYPE__) __asm__("calloc");

enum { UPFIX_RETURNED = 128, UPFIX_CALLS = 16, UPFIX_STRING_BYTES = 256, UPFIX_APPEND = 02001, UPFIX_CPU_TIMER = 2 };
/* Each case of a test program sets this. In one that failed, another result is what the patch is for. */
__attribute__((weak)) int upfix_twin_in_failing_case;
static int upfix_twin_old, upfix_twin_child, upfix_twin_taken;
static unsigned long upfix_twin_calls, upfix_twin_next, upfix_twin_digest;

/* In a child, the number of the way in which it is to vary the arguments. In the parent, -1. */
static int upfix_twin_begin(int ways) {
    const long limit[4] = {0, 0, 0, 200000};
    int way, side, file, child, endings[2];
    if (upfix_twin_child || upfix_twin_taken == UPFIX_CALLS || upfix_twin_calls++ < upfix_twin_next) return -1;
    /* Ever more calls are passed over, so that a long run is sampled throughout. */
    upfix_twin_next = upfix_twin_calls + upfix_twin_calls / 2;
    upfix_twin_taken++;
    for (way = 0; way < ways; way++) {
        for (side = 0; side < 2; side++) {
            if ((child = upfix_twin_fork()) == 0) {
                for (file = 0; file < 64; file++) upfix_twin_close(file);
                upfix_twin_child = 1;
                upfix_twin_old = !side;
                upfix_twin_timer(UPFIX_CPU_TIMER, limit, 0);
                return way;
            }
            if (child < 0 || upfix_twin_wait(child, &endings[side], 0) < 0) return -1;
            if (endings[0] >> 8 < UPFIX_RETURNED) break;
        }
        if (side == 2) {
            file = upfix_twin_open(upfix_twin_getenv("UPFIX_TWIN"), UPFIX_APPEND);
            side = endings[1] >> 8 < UPFIX_RETURNED;
            if (side || endings[0] == endings[1] || !upfix_twin_in_failing_case)
                upfix_twin_print(file, "%s\n", side ? "broken" : endings[0] == endings[1] ? "same" : "changed");
            upfix_twin_close(file);
        }
    }
    return -1;
}

/* Addresses differ where the two bodies allocate differently, so a word that may be one counts only as not null. */
__attribute__((no_sanitize_address)) static void upfix_twin_see(const volatile void *start, __SIZE_TYPE__ size, int exact) {
    const volatile unsigned char *bytes = (const volatile unsigned char *)start;
    __SIZE_TYPE__ at;
    for (at = 0; bytes && at < size; at++) {
        int is_address = !exact && at % 8 == 0 && at + 8 <= size && bytes[at + 5] && !bytes[at + 6] && !bytes[at + 7];
        upfix_twin_digest = 31 * upfix_twin_digest + (is_address ? 1 : bytes[at]);
        at += 7 * is_address;
    }
    upfix_twin_digest = 31 * upfix_twin_digest + !bytes;
}

__attribute__((no_sanitize_address)) static __SIZE_TYPE__ upfix_twin_length(const void *string) {
    __SIZE_TYPE__ length = 0;
    while (string && length < UPFIX_STRING_BYTES && ((const char *)string)[length]) length++;
    return length;
}

/* A string's start, in a buffer with room to spare: another argument may still give the old length. */
__attribute__((no_sanitize_address)) static void *upfix_twin_prefix(const void *string, __SIZE_TYPE__ length) {
    char *copy = (char *)upfix_twin_zeroed(1, 16 * UPFIX_STRING_BYTES);
    while (length--) copy[length] = ((const char *)string)[length];
    return copy;
}

static void upfix_twin_end(void) { upfix_twin_exit(UPFIX_RETURNED + (int)(upfix_twin_digest % 127)); }
#endif
