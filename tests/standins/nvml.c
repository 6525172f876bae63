/* libnvidia-ml.so.1, as far as planrun asks it, with the signatures and return codes of NVIDIA's nvml.h.
   A card is the folder nvml/UUID of the machine, and each answer a file of numbers; with no file it is not supported.
   While a load runs, NAME.loaded answers in the place of NAME. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, INSUFFICIENT_SIZE = 7, GPU_IS_LOST = 15 };
typedef struct { unsigned pid; unsigned long long used; unsigned gpu_instance, compute_instance; } Process;
static unsigned long long n[8];

static int is_loaded(void) {
  char pattern[4096];
  glob_t found;
  snprintf(pattern, sizeof pattern, "%s/*/*/.steps/*/loaded.signal", getenv("PLANRUN_SCRATCH"));
  return glob(pattern, 0, NULL, &found) == 0;
}

/* Reads the numbers into n, and their count into n[7]. */
static int answer(const char* card, const char* name) {
  char path[4096];
  FILE* file;
  snprintf(path, sizeof path, "%s/nvml/%s/lost", getenv("STANDIN_MACHINE"), card);
  if (fopen(path, "r")) return GPU_IS_LOST;
  snprintf(path, sizeof path, "%s/nvml/%s/%s.loaded", getenv("STANDIN_MACHINE"), card, name);
  if (!is_loaded() || !(file = fopen(path, "r"))) {
    path[strlen(path) - strlen(".loaded")] = 0;
    if (!(file = fopen(path, "r"))) return NOT_SUPPORTED;
  }
  for (n[7] = 0; n[7] < 7 && fscanf(file, "%llu", &n[n[7]]) == 1; ++n[7]) {}
  return SUCCESS;
}

#define ONE(function, type, name) \
  int function(const char* card, type* value) { int code = answer(card, name); *value = n[0]; return code; }

int nvmlInitWithFlags(unsigned flags) { return SUCCESS; }
int nvmlDeviceGetHandleByUUID(const char* uuid, const char** card) { *card = strdup(uuid); return SUCCESS; }
/* The instance MIG-X is on the card GPU-X. */
int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(const char* instance, char** card) {
  memcpy(*card = strdup(instance), "GPU", 3);
  return SUCCESS;
}
ONE(nvmlDeviceGetCurrPcieLinkWidth, unsigned, "width")
ONE(nvmlDeviceGetMaxPcieLinkWidth, unsigned, "max_width")
ONE(nvmlDeviceGetCurrPcieLinkGeneration, unsigned, "generation")
ONE(nvmlDeviceGetMaxPcieLinkGeneration, unsigned, "max_generation")
ONE(nvmlDeviceGetPcieReplayCounter, unsigned, "replays")
ONE(nvmlDeviceGetCurrentClocksEventReasons, unsigned long long, "reasons")
ONE(nvmlDeviceGetC2cModeInfoV, unsigned, "c2c")
ONE(nvmlDeviceGetRetiredPagesPendingStatus, unsigned, "pages_pending")

int nvmlDeviceGetTotalEccErrors(const char* card, int is_uncorrected, int is_aggregate, unsigned long long* count) {
  int code = answer(card, "ecc");
  *count = n[2 * is_aggregate + is_uncorrected];
  return code;
}

int nvmlDeviceGetRemappedRows(const char* card, unsigned* corrected, unsigned* uncorrected, unsigned* pending,
                              unsigned* failed) {
  int code = answer(card, "rows");
  *corrected = n[0], *uncorrected = n[1], *pending = n[2], *failed = n[3];
  return code;
}

int nvmlDeviceGetRetiredPages(const char* card, int cause, unsigned* count, unsigned long long* addresses) {
  int code = answer(card, "pages");
  unsigned room = *count;
  *count = n[cause];
  return code ? code : room < *count ? INSUFFICIENT_SIZE : SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(const char* card, unsigned* count, Process* processes) {
  int code = answer(card, "processes");
  unsigned room = *count;
  if (code) return code;
  if ((*count = n[7]) > room) return INSUFFICIENT_SIZE;
  for (unsigned i = 0; i < *count; ++i) processes[i] = (Process){n[i], 1 << 30};
  return SUCCESS;
}
