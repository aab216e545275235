// Wine's PowerShell does nothing, and its WMI has no start times. This takes PowerShell's place, and answers Drover's
// one query from the kernel's own list: "PID PARENT START" for each process, or for the one after "ProcessId = ".
// It has no headers, so that the machine's own compiler can build it.
typedef unsigned long long u64;

/** SYSTEM_PROCESS_INFORMATION, as far as it is read. */
struct process {
  unsigned next, threads;
  u64 unused[3], created, times[2], name[2], priority, id, parent;
};

int NtQuerySystemInformation(int kind, void *buffer, unsigned size, unsigned *used);
char *GetCommandLineA(void);
void *GetStdHandle(int which);
int WriteFile(void *file, const void *bytes, unsigned size, unsigned *written, void *overlapped);
void ExitProcess(unsigned code);
char *strstr(const char *text, const char *part);
int atoi(const char *text);
int sprintf(char *line, const char *format, ...);

enum { PROCESSES = 5, STDOUT = -11 };
static char list[1 << 20];

void start(void) {
  const char filter[] = "ProcessId = ";
  const char *one = strstr(GetCommandLineA(), filter);
  char line[80];
  unsigned size;
  if (NtQuerySystemInformation(PROCESSES, list, sizeof list, &size)) ExitProcess(1);
  for (struct process *each = (void *)list;; each = (void *)((char *)each + each->next)) {
    if (!one || each->id == atoi(one + sizeof filter - 1)) {
      int length = sprintf(line, "%I64u %I64u %I64u\r\n", each->id, each->parent, each->created);
      WriteFile(GetStdHandle(STDOUT), line, length, &size, 0);
    }
    if (!each->next) ExitProcess(0);
  }
}
