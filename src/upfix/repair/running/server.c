/* Runs many jobs, each a variant and an input, from one start of a program. server.py describes the files.

   Preloaded into the user's program, it forks before main for each job. Built with IN_PROCESS and linked with a
   program whose main is renamed, it calls that for job after job, and forks again only when one ends the process. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { WAITING, STARTED, DONE, TIMED_OUT, SKIPPED };
enum { JOBS_A_PROCESS = 1000, STACK_FILLED = 1 << 17, MOST_WAIT_US = 2000000 };

struct job { int variant, input, state, status, cpu_us, stdout_end, stderr_end; };
static struct table { int count, next, limit_us, fill; struct job jobs[1]; } *table;
static const char *folder;
static char variant[32] = "UPFIX_VARIANT=0";
static long long started_cpu_us, started_us;

static long long now_us(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

/* The kernel's own CPU timers are too coarse for a limit of a millisecond. */
static void check_time(int signal_number) {
    if (now_us(CLOCK_THREAD_CPUTIME_ID) - started_cpu_us > table->limit_us ||
        now_us(CLOCK_MONOTONIC) - started_us > 4LL * table->limit_us + MOST_WAIT_US) {
        table->jobs[table->next].state = TIMED_OUT;
        _exit(0);
    }
}

static void set_timer(int us) {
    struct itimerval timer = {{us / 1000000, us % 1000000}, {us / 1000000, us % 1000000}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

static int open_file(const char *name, int flags) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return open(path, flags, 0600);
}

static void begin(void) {
    struct job *job = &table->jobs[table->next];
    char path[4096];
    job->state = STARTED;
    snprintf(path, sizeof path, "%s/%d.in", folder, job->input);
    if (!freopen(path, "r", stdin)) _exit(1);
    sprintf(variant, "UPFIX_VARIANT=%d", job->variant);
    started_cpu_us = now_us(CLOCK_THREAD_CPUTIME_ID);
    started_us = now_us(CLOCK_MONOTONIC);
    set_timer(table->limit_us / 4);
}

static void end(int status, long long cpu_us) {
    struct job *job = &table->jobs[table->next++];
    if (job->state == TIMED_OUT) {
        while (table->next < table->count && table->jobs[table->next].variant == job->variant)
            table->jobs[table->next++].state = SKIPPED;
    } else {
        job->state = DONE;
    }
    job->status = status;
    job->cpu_us = cpu_us;
    job->stdout_end = lseek(1, 0, SEEK_END);
    job->stderr_end = lseek(2, 0, SEEK_END);
}

/* Returns in each child, which is to run the next job. */
static void serve(void) {
    int file, status;
    struct rusage usage;
    folder = getenv("UPFIX_JOBS");
    file = open_file("table", O_RDWR);
    table = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    dup2(open_file("stdout", O_WRONLY | O_APPEND), 1);
    dup2(open_file("stderr", O_WRONLY | O_APPEND), 2);
    putenv(variant);
    signal(SIGALRM, check_time);
    while (table->next < table->count) {
        int first = table->next;
        pid_t child = fork();
        if (child == 0) {
            setpgid(0, 0);
            return;
        }
        if (child < 0 || wait4(child, &status, 0, &usage) < 0) break;
        kill(-child, SIGKILL);
        if (table->next < table->count && table->jobs[table->next].state != WAITING) {
            long long cpu_us = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000LL + usage.ru_utime.tv_usec +
                               usage.ru_stime.tv_usec;
            end(WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status), cpu_us / (table->next - first + 1));
        }
    }
    _exit(0);
}

#ifdef IN_PROCESS
#undef main
extern char __data_start[], _end[], **environ;
int upfix_main(int, char **, char **);

/* A variable that is never set then holds the same in every run. */
static void fill_stack(void) {
    char stack[STACK_FILLED];
    memset(stack, table->fill, sizeof stack);
}

int main(int count, char **arguments) {
    size_t size = _end - __data_start;
    char *globals = malloc(size);
    pid_t self;
    int done, status;
    serve();
    self = getpid();
    memcpy(globals, __data_start, size);
    for (done = 0; done < JOBS_A_PROCESS && table->next < table->count; done++) {
        begin();
        fill_stack();
        status = upfix_main(count, arguments, environ);
        set_timer(0);
        fflush(NULL);
        if (getpid() != self) break;
        end(status & 255, now_us(CLOCK_THREAD_CPUTIME_ID) - started_cpu_us);
        memcpy(__data_start, globals, size);
    }
    _exit(0);
}
#else
__attribute__((constructor)) static void preloaded(void) {
    unsetenv("LD_PRELOAD");
    serve();
    begin();
}
#endif
