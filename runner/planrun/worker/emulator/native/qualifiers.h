// The macros that a translated source needs. `kernel` defines them only after preprocessing, since until then the
// qualifiers are needed to tell device code from host code.
#define __global__
#define __device__
#define __shared__ static  // one block runs at a time
#ifdef PLANRUN_SANITIZE
#define PLANRUN_GAP(name) static planrun_gap planrun_gap_##name;
#define PLANRUN_DECLARE(name) planrun_watch_shared(#name, &name, sizeof name, planrun_gap_##name)
#else
#define PLANRUN_GAP(name)
#define PLANRUN_DECLARE(name) planrun_declare_shared(&name, sizeof name)
#endif
// For a variable outside any function.
#define PLANRUN_SHARED(name) \
  PLANRUN_GAP(name) [[maybe_unused]] const bool planrun_declared_##name = PLANRUN_DECLARE(name)
// For one inside. This is a plain call, which a `goto` or a `case` may jump over.
#define PLANRUN_SHARED_HERE(name) PLANRUN_GAP(name) PLANRUN_DECLARE(name)
