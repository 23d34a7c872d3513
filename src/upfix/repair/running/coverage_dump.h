/* Put before each file of a coverage build. No header is included: they come with the file.

   A process that fails writes its counts under UPFIX_FAILED, apart from those of the others, and does so even when it
   crashes or loops. With UPFIX_CASES, the counts of each test case go to a folder of that case's number instead, and
   a crash leaves a file of that name with ".failed". In UPFIX_PROGRAMS, each process leaves its folder and arguments,
   and one that crashes leaves its stack, as a file and an address for each frame. */
#ifndef __ASSEMBLER__
extern void *upfix_signal(int, void (*)(int)) __asm__("signal");
extern int upfix_on_exit(void (*)(int, void *), void *) __asm__("on_exit");
extern char *upfix_get(const char *) __asm__("getenv");
extern int upfix_set(const char *, const char *, int) __asm__("setenv");
extern void upfix_exit(int) __asm__("_exit");
extern int upfix_format(char *, __SIZE_TYPE__, const char *, ...) __asm__("snprintf");
extern int upfix_print(int, const char *, ...) __asm__("dprintf");
extern int upfix_create(const char *, unsigned) __asm__("creat");
extern int upfix_close(int) __asm__("close");
extern int upfix_process(void) __asm__("getpid");
extern char *upfix_folder(char *, __SIZE_TYPE__) __asm__("getcwd");
extern int upfix_backtrace(void **, int) __asm__("backtrace");
extern int upfix_owner(void *, char **) __asm__("dladdr");
extern void upfix_dump(void) __asm__("__gcov_dump");
extern void upfix_reset(void) __asm__("__gcov_reset");

static int upfix_program_file(const char *suffix) {
    char path[4096];
    if (!upfix_get("UPFIX_PROGRAMS")) return -1;
    upfix_format(path, sizeof path, "%s/%d%s", upfix_get("UPFIX_PROGRAMS"), upfix_process(), suffix);
    return upfix_create(path, 0600);
}

static int upfix_case(int number) {
    char path[4096];
    if (!upfix_get("UPFIX_CASES")) return 0;
    upfix_dump();
    upfix_reset();
    upfix_format(path, sizeof path, "%s/%d", upfix_get("UPFIX_CASES"), number);
    return upfix_set("GCOV_PREFIX", path, 1);
}

static void upfix_ended(int status, void *unused) {
    if (!status) return;
    upfix_close(upfix_program_file(".failed"));
    if (upfix_get("UPFIX_FAILED")) upfix_set("GCOV_PREFIX", upfix_get("UPFIX_FAILED"), 0);
}

static void upfix_write_stack(void) {
    void *frames[32];
    char *owner[4]; /* a file's name and its start in memory come first */
    int file = upfix_program_file(".stack"), count = upfix_backtrace(frames, 32), index;
    for (index = 2; file >= 0 && index < count; index++) {
        /* A caller's address is that after its call. Byte 16 of an ELF file is 2 where its addresses are fixed. */
        char *address = (char *)frames[index] - (index != 3);
        if (upfix_owner(address, owner))
            upfix_print(file, "%lx %s\n", (long)address - (owner[1][16] == 2 ? 0 : (long)owner[1]), owner[0]);
    }
}

static void upfix_crashed(int number) {
    char path[4096];
    upfix_ended(number, 0);
    if (upfix_get("UPFIX_CASES")) {
        upfix_format(path, sizeof path, "%s.failed", upfix_get("GCOV_PREFIX"));
        upfix_close(upfix_create(path, 0600));
    }
    upfix_dump();
    upfix_write_stack();
    upfix_exit(128 + number);
}

__attribute__((constructor)) static void upfix_watch(int count, char **arguments) {
    char folder[4096];
    int file = upfix_program_file(""), index;
    if (file >= 0) {
        upfix_print(file, "%s", upfix_folder(folder, sizeof folder));
        for (index = 0; index < count; index++) upfix_print(file, "%c%s", 0, arguments[index]);
        upfix_close(file);
    }
    upfix_on_exit(upfix_ended, 0);
    upfix_signal(6, upfix_crashed);  /* SIGABRT */
    upfix_signal(8, upfix_crashed);  /* SIGFPE */
    upfix_signal(11, upfix_crashed); /* SIGSEGV */
    upfix_signal(24, upfix_crashed); /* SIGXCPU */
}
#endif
