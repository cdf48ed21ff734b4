// inject LOG [PROCESS CALL OCCURRENCE ERRNO] -- COMMAND...
//
// Makes one system call of one process fail. Without a fault it logs "PROCESS CALL" for every call;
// with one, for the call that it failed. A process is named by its descent: 0.1 is the second child
// of the command. One that executes another program is let go.
//
// strace counts in every process alike, so a fault in the first would hide those in its children.
#define _GNU_SOURCE
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kOwnFailure = 99, kMostProcesses = 256 };

struct Process {
  pid_t pid;
  char name[64];
  int children;
  bool awaits_name;
};

static struct Process processes[kMostProcesses];
static int process_count;
static FILE* journal;
static struct stat program;

static struct {
  const char* process;
  int call;
  int calls_to_go;
  int error;
  enum { kAhead, kUnderWay, kOver } stage;
} fault;

static struct Process* process_of(pid_t pid) {
  for (int i = 0; i < process_count; ++i) {
    if (processes[i].pid == pid) return &processes[i];
  }
  if (process_count == kMostProcesses) errx(kOwnFailure, "too many processes");
  processes[process_count].pid = pid;
  return &processes[process_count++];
}

static void resume(const struct Process* process, long signal) {
  const bool watched =
      !fault.process || (fault.stage != kOver && strcmp(process->name, fault.process) == 0);
  ptrace(watched ? PTRACE_SYSCALL : PTRACE_CONT, process->pid, 0, signal);
}

static void skip_call(pid_t pid) {
#ifdef __aarch64__
  int none = -1;
  ptrace(PTRACE_SETREGSET, pid, NT_ARM_SYSTEM_CALL, &(struct iovec){&none, sizeof none});
#else
  ptrace(PTRACE_POKEUSER, pid, __builtin_offsetof(struct user_regs_struct, orig_rax), -1L);
#endif
}

static void set_result(pid_t pid, long result) {
  struct user_regs_struct registers;
  struct iovec all = {&registers, sizeof registers};
  ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &all);
#ifdef __aarch64__
  registers.regs[0] = result;
#else
  registers.rax = result;
#endif
  ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &all);
}

static void on_call(const struct Process* process) {
  if (fault.stage == kUnderWay) {
    set_result(process->pid, -fault.error);
    fault.stage = kOver;
    return;
  }
  struct __ptrace_syscall_info info;
  if (ptrace(PTRACE_GET_SYSCALL_INFO, process->pid, sizeof info, &info) < 0 ||
      info.op != PTRACE_SYSCALL_INFO_ENTRY) {
    return;
  }
  // SQLite answers a failed lock by waiting half a minute for whoever holds it.
  if (info.entry.nr == SYS_fcntl && info.entry.args[1] == F_SETLK) return;
  if (fault.process) {
    if ((int)info.entry.nr != fault.call || --fault.calls_to_go > 0) return;
    skip_call(process->pid);
    fault.stage = kUnderWay;
  }
  char* name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, (int)info.entry.nr);
  fprintf(journal, "%s %s\n", process->name, name);
  free(name);
}

static void on_fork(struct Process* parent) {
  unsigned long pid = 0;
  if (ptrace(PTRACE_GETEVENTMSG, parent->pid, 0, &pid) != 0) return;
  struct Process* child = process_of((pid_t)pid);
  snprintf(child->name, sizeof child->name, "%.48s.%d", parent->name, parent->children++);
  if (child->awaits_name) resume(child, 0);
}

static bool runs_another_program(pid_t pid) {
  char path[32];
  struct stat file;
  snprintf(path, sizeof path, "/proc/%d/exe", pid);
  return stat(path, &file) != 0 || file.st_ino != program.st_ino || file.st_dev != program.st_dev;
}

static void on_stop(struct Process* process, int signal, int event) {
  if (process->name[0] == '\0') {
    process->awaits_name = true;
  } else if (signal == (SIGTRAP | 0x80)) {
    on_call(process);
    resume(process, 0);
  } else if (event == PTRACE_EVENT_EXEC && runs_another_program(process->pid)) {
    ptrace(PTRACE_DETACH, process->pid, 0, 0);
  } else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
    ptrace(PTRACE_LISTEN, process->pid, 0, 0);
  } else {
    if (event >= PTRACE_EVENT_FORK && event <= PTRACE_EVENT_CLONE) on_fork(process);
    resume(process, event == 0 ? signal : 0);
  }
}

/// Returns once the command has been executed, so that no call before that counts.
static pid_t start(char** command) {
  int gate[2];
  if (stat(command[0], &program) != 0 || pipe(gate) != 0) err(kOwnFailure, "%s", command[0]);
  const pid_t pid = fork();
  close(gate[pid == 0]);
  if (pid == 0) {
    if (read(gate[0], &(char){0}, 1) == 0 && close(gate[0]) == 0) execv(command[0], command);
    err(kOwnFailure, "%s", command[0]);
  }
  const long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK |
                       PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
  if (pid < 0 || ptrace(PTRACE_SEIZE, pid, 0, options) != 0) err(kOwnFailure, "ptrace");
  close(gate[1]);
  waitpid(pid, NULL, 0);
  strcpy(process_of(pid)->name, "0");
  resume(process_of(pid), 0);
  return pid;
}

int main(int argc, char** argv) {
  const int dashes = argc > 2 && strcmp(argv[2], "--") == 0 ? 2 : 6;
  if (argc < dashes + 2) errx(kOwnFailure, "too few arguments");
  if (!(journal = fopen(argv[1], "we"))) err(kOwnFailure, "%s", argv[1]);
  if (dashes == 6) {
    fault.process = argv[2];
    fault.call = seccomp_syscall_resolve_name(argv[3]);
    fault.calls_to_go = atoi(argv[4]);
    fault.error = atoi(argv[5]);
  }
  const pid_t command = start(argv + dashes + 1);
  for (int status = 0;;) {
    const pid_t pid = waitpid(-1, &status, __WALL);
    if (pid < 0) err(kOwnFailure, "waitpid");
    if (WIFSTOPPED(status)) {
      on_stop(process_of(pid), WSTOPSIG(status), status >> 16);
    } else if (pid == command) {
      return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
  }
}
