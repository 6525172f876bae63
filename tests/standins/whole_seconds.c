// For LD_PRELOAD: every file's times are whole seconds, as on Lustre, or on ext4 with 128-byte inodes.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/stat.h>

#define TRUNCATED(name, parameters, arguments)                                      \
  int name parameters {                                                             \
    int result = ((int(*) parameters)dlsym(RTLD_NEXT, #name))arguments;             \
    if (result == 0) status->st_mtim.tv_nsec = status->st_ctim.tv_nsec = 0;         \
    return result;                                                                  \
  }

TRUNCATED(stat, (const char* path, struct stat* status), (path, status))
TRUNCATED(stat64, (const char* path, struct stat64* status), (path, status))
TRUNCATED(lstat64, (const char* path, struct stat64* status), (path, status))
TRUNCATED(fstat64, (int file, struct stat64* status), (file, status))

// The same, for programs built against a glibc older than 2.33, such as .NET.
int __xstat64(int version, const char* path, struct stat64* status) { return stat64(path, status); }
int __lxstat64(int version, const char* path, struct stat64* status) { return lstat64(path, status); }
int __fxstat64(int version, int file, struct stat64* status) { return fstat64(file, status); }
