/* Preloaded into Wine. Before it makes a file, Wine reads the whole folder for that name in another case, unless the
 * file system folds case itself. torch has 7,000 headers in one folder, so this says that it does there. */
#define _GNU_SOURCE
#include <limits.h>
#include <linux/fs.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int ioctl(int descriptor, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void *argument = va_arg(rest, void *);
  va_end(rest);
  if (request == FS_IOC_GETFLAGS) {
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/ATen/ops")) {
      *(int *)argument = FS_CASEFOLD_FL;
      return 0;
    }
  }
  return syscall(SYS_ioctl, descriptor, request, argument);
}
