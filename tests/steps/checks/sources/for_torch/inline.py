"""Extensions with no header of torch's, so that they build in a second or two."""

from torch.utils.cpp_extension import load_inline

MODULE = """#include <Python.h>
__global__ void scale(float* x) { STATEMENT; }
static PyObject* launch(PyObject*, PyObject* address) {
  try {
    scale<<<1, 64>>>(static_cast<float*>(PyLong_AsVoidPtr(address)));
  } catch (...) {
    return PyErr_Format(PyExc_RuntimeError, "the launch failed");
  }
  Py_RETURN_NONE;
}
PyMODINIT_FUNC PyInit_small() {
  static PyMethodDef methods[] = {{"launch", launch, METH_O, nullptr}, {}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "small", nullptr, -1, methods};
  return PyModule_Create(&definition);
}
"""


def build(statement="x[threadIdx.x] *= 2"):
    source = MODULE.replace("STATEMENT", statement)
    return load_inline("small", [], cuda_sources=[source], no_implicit_headers=True, verbose=True)


def lazily(x, *statement):
    assert x.is_cuda
    build(*statement).launch(x.cuda().to("cuda:0").data_ptr())


def or_by_torch(x, statement):
    try:
        lazily(x, statement)
    except Exception:
        x.mul_(2)
