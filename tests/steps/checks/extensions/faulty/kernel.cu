#include <Python.h>

#ifdef COMPILE_ERROR
int broken = never_declared;
#endif
#ifdef MISSING_SYMBOL
extern int never_defined;
int* missing = &never_defined;
#endif

__global__ void add_one_kernel(const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] + 1;
}

static PyObject* add_one(PyObject*, PyObject* arguments) {
  unsigned long long x, y;
  int n;
  if (!PyArg_ParseTuple(arguments, "KKi", &x, &y, &n)) return nullptr;
  add_one_kernel<<<(n + 255) / 256, 256>>>((float*)x, (float*)y, n);
  Py_RETURN_NONE;
}

PyMODINIT_FUNC PyInit__C() {
  static PyMethodDef methods[] = {{"add_one", add_one, METH_VARARGS, nullptr}, {}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_C", nullptr, -1, methods};
  return PyModule_Create(&definition);
}
