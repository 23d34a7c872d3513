/* Put before each file of a coverage build. A process that fails writes its counts under UPFIX_FAILED, apart from
   those of the others, and does so even when it crashes or loops. No header is included: they come with the file. */
#ifndef __ASSEMBLER__
extern void *upfix_signal(int, void (*)(int)) __asm__("signal");
extern int upfix_on_exit(void (*)(int, void *), void *) __asm__("on_exit");
extern char *upfix_get(const char *) __asm__("getenv");
extern int upfix_set(const char *, const char *, int) __asm__("setenv");
extern void upfix_exit(int) __asm__("_exit");
extern void upfix_dump(void) __asm__("__gcov_dump");

static void upfix_ended(int status, void *unused) {
    if (status && upfix_get("UPFIX_FAILED")) upfix_set("GCOV_PREFIX", upfix_get("UPFIX_FAILED"), 1);
}

static void upfix_crashed(int number) {
    upfix_ended(number, 0);
    upfix_dump();
    upfix_exit(128 + number);
}

__attribute__((constructor)) static void upfix_watch(void) {
    upfix_on_exit(upfix_ended, 0);
    upfix_signal(6, upfix_crashed);  /* SIGABRT */
    upfix_signal(8, upfix_crashed);  /* SIGFPE */
    upfix_signal(11, upfix_crashed); /* SIGSEGV */
    upfix_signal(24, upfix_crashed); /* SIGXCPU */
}
#endif
