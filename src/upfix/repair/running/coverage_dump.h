/* Put before each file of a coverage build: gcov's counts are written even when a run crashes or loops. */
#ifndef __ASSEMBLER__
typedef void (*upfix_handler)(int);
extern upfix_handler upfix_signal(int, upfix_handler) __asm__("signal");
extern void upfix_exit(int) __asm__("_exit");
extern void upfix_dump(void) __asm__("__gcov_dump");

static void upfix_dump_and_exit(int number) {
    upfix_dump();
    upfix_exit(128 + number);
}

__attribute__((constructor)) static void upfix_catch_signals(void) {
    upfix_signal(6, upfix_dump_and_exit);  /* SIGABRT */
    upfix_signal(8, upfix_dump_and_exit);  /* SIGFPE */
    upfix_signal(11, upfix_dump_and_exit); /* SIGSEGV */
    upfix_signal(24, upfix_dump_and_exit); /* SIGXCPU */
}
#endif
