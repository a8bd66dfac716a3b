#include <Python.h>
#include <hip/hip_runtime.h>
#include <rocrand/rocrand.h>

#include <memory>

namespace {

constexpr unsigned kBlockSize = 256;

__global__ void count_hits(const float2* points, unsigned count, unsigned* hits) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count && points[i].x * points[i].x + points[i].y * points[i].y <= 1) atomicAdd(hits, 1U);
}

template <class Item>
auto allocate(size_t count) {
  void* memory = nullptr;
  if (hipMalloc(&memory, count * sizeof(Item)) != hipSuccess) memory = nullptr;
  return std::unique_ptr<Item, hipError_t (*)(void*)>(static_cast<Item*>(memory), hipFree);
}

bool draw(float2* points, size_t count) {
  rocrand_generator generator = nullptr;
  if (rocrand_create_generator(&generator, ROCRAND_RNG_PSEUDO_PHILOX4_32_10) != ROCRAND_STATUS_SUCCESS)
    return false;
  const rocrand_status status =
      rocrand_generate_uniform(generator, reinterpret_cast<float*>(points), 2 * count);
  return rocrand_destroy_generator(generator) == ROCRAND_STATUS_SUCCESS && status == ROCRAND_STATUS_SUCCESS;
}

PyObject* estimate_pi(PyObject*, PyObject* arguments) {
  int count = 0;
  if (!PyArg_ParseTuple(arguments, "i", &count)) return nullptr;
  if (count <= 0) return PyErr_Format(PyExc_ValueError, "the number of points must be positive");

  const auto points = allocate<float2>(count);
  const auto hits = allocate<unsigned>(1);
  unsigned total = 0;
  bool ok =
      points && hits && hipMemset(hits.get(), 0, sizeof total) == hipSuccess && draw(points.get(), count);
  if (ok) {
    count_hits<<<(count + kBlockSize - 1) / kBlockSize, kBlockSize>>>(points.get(), count, hits.get());
    ok = hipGetLastError() == hipSuccess &&
         hipMemcpy(&total, hits.get(), sizeof total, hipMemcpyDeviceToHost) == hipSuccess;
  }
  if (!ok) return PyErr_Format(PyExc_RuntimeError, "no usable AMD GPU was found, or it is out of memory");
  return PyFloat_FromDouble(4.0 * total / count);
}

PyObject* rocrand_version(PyObject*, PyObject*) {
  int version = 0;
  rocrand_get_version(&version);
  return PyLong_FromLong(version);
}

PyMethodDef functions[] = {{"estimate_pi", estimate_pi, METH_VARARGS, "Estimates pi from this many points."},
                           {"rocrand_version", rocrand_version, METH_NOARGS, "Needs no GPU."},
                           {}};
PyModuleDef module = {PyModuleDef_HEAD_INIT, "_native", nullptr, -1, functions};

}  // namespace

PyMODINIT_FUNC PyInit__native() { return PyModule_Create(&module); }
