// One small, real call into each ROCm library, which makes it find its data, plug-ins and kernels. The calls
// are declared by their arguments, and the enumerations by their values, so that the probe builds with no
// ROCm.

#include <algorithm>
#include <array>
#include <cstdlib>

#include "probe.hpp"

namespace rocwheel::probe {
namespace {

using Handle = void*;

constexpr float kOne = 1, kZero = 0;
constexpr int kSide = 32, kCells = kSide * kSide;
constexpr int kNotTransposed = 111;

/// A library, and the GPU that it works on.
struct Calls {
  const Runtime& runtime;
  Library library;
  bool executes;

  template <class... Arguments>
  [[nodiscard]] int status_of(const std::string& name, Arguments... arguments) const {
    return library.get<int(Arguments...)>(name)(arguments...);
  }

  static void require_success(const std::string& name, int status) {
    if (status != 0) throw Fault(name + " returned status " + std::to_string(status));
  }

  /// Calls a function that returns 0 for success.
  template <class... Arguments>
  void operator()(const std::string& name, Arguments... arguments) const {
    require_success(name, status_of(name, arguments...));
  }

  /// Calls a function whose first argument receives a handle.
  template <class... Arguments>
  [[nodiscard]] Handle create(const std::string& name, Arguments... arguments) const {
    Handle handle = nullptr;
    (*this)(name, &handle, arguments...);
    return handle;
  }

  template <class Number>
  [[nodiscard]] Number* upload(const std::vector<Number>& values) const {
    void* memory = nullptr;
    runtime.check("allocate memory", runtime.allocate(&memory, values.size() * sizeof(Number)));
    runtime.check("copy the input", runtime.to_device(memory, values.data(), values.size() * sizeof(Number)));
    return static_cast<Number*>(memory);
  }

  template <class Number>
  [[nodiscard]] Number* filled(std::size_t count, Number value) const {
    return upload(std::vector<Number>(count, value));
  }

  /// Waits for the GPU and, if it executes kernels, compares what it wrote.
  template <class Number>
  void expect(const Number* result, const std::vector<Number>& right) const {
    runtime.check("wait for the GPU", runtime.synchronise());
    if (executes) runtime.compare("it", result, right);
  }
};

void multiply(const Calls& call, const char* create, const char* sgemm) {
  float* product = call.filled(kCells, kZero);
  call(sgemm, call.create(create), kNotTransposed, kNotTransposed, kSide, kSide, kSide, &kOne,
       call.filled(kCells, 2.0F), kSide, call.filled(kCells, 3.0F), kSide, &kZero, product, kSide);
  call.expect(product, std::vector<float>(kCells, 6.0F * kSide));
}

void call_rocblas(const Calls& call) { multiply(call, "rocblas_create_handle", "rocblas_sgemm"); }

void call_hipblas(const Calls& call) { multiply(call, "hipblasCreate", "hipblasSgemm"); }

/// In half precision, which it has for every GPU that it supports.
void call_hipblaslt(const Calls& call) {
  constexpr int kCompute32 = 2, kFloat = 0, kHalf = 2;
  constexpr std::uint16_t kTwo = 0x4000, kThree = 0x4200, kSixTimesSide = 0x5A00;
  Handle handle = call.create("hipblasLtCreate");
  Handle operation = call.create("hipblasLtMatmulDescCreate", kCompute32, kFloat);
  Handle layout = call.create("hipblasLtMatrixLayoutCreate", kHalf, std::int64_t{kSide}, std::int64_t{kSide},
                              std::int64_t{kSide});
  alignas(16) std::array<char, 512> best = {};  // It starts with the algorithm.
  int found = 0;
  call("hipblasLtMatmulAlgoGetHeuristic", handle, operation, layout, layout, layout, layout,
       call.create("hipblasLtMatmulPreferenceCreate"), 1, best.data(), &found);
  if (found == 0) throw Fault("it has no kernel for a matrix product");
  std::uint16_t* product = call.filled<std::uint16_t>(kCells, 0);
  call("hipblasLtMatmul", handle, operation, &kOne, call.filled(kCells, kTwo), layout,
       call.filled(kCells, kThree), layout, &kZero, product, layout, product, layout, best.data(), nullptr,
       std::size_t{0}, nullptr);
  call.expect(product, std::vector<std::uint16_t>(kCells, kSixTimesSide));
}

/// The Cholesky factor of one number is its square root.
void call_rocsolver(const Calls& call) {
  constexpr int kUpper = 121;
  float* number = call.filled(1, 25.0F);
  call("rocsolver_spotf2", call.create("rocblas_create_handle"), kUpper, 1, number, 1, call.filled(1, 0));
  call.expect(number, {5.0F});
}

/// Gathers the third and first of three numbers.
void call_rocsparse(const Calls& call) {
  constexpr int kFromZero = 0;
  float* gathered = call.filled(2, kZero);
  call("rocsparse_sgthr", call.create("rocsparse_create_handle"), 2, call.upload<float>({7, 8, 9}), gathered,
       call.upload<int>({2, 0}), kFromZero);
  call.expect(gathered, {9.0F, 7.0F});
}

/// The transform of a constant has one term, the sum.
void call_rocfft(const Calls& call) {
  constexpr int kInPlace = 0, kComplexForward = 0, kSingle = 0;
  const std::size_t points = 64;
  call("rocfft_setup");
  Handle plan = call.create("rocfft_plan_create", kInPlace, kComplexForward, kSingle, std::size_t{1}, &points,
                            std::size_t{1}, nullptr);
  float* signal = call.filled(2 * points, kOne);
  call("rocfft_execute", plan, &signal, nullptr, nullptr);
  std::vector<float> right = {64, 64};
  right.resize(2 * points);
  call.expect(signal, right);
}

void call_rocrand(const Calls& call) {
  constexpr int kSobol32 = 501;
  constexpr std::size_t kCount = 64;
  float* sequence = call.filled(kCount, kOne);
  call("rocrand_generate_uniform", call.create("rocrand_create_generator", kSobol32), sequence, kCount);
  call.expect(sequence, {0.0F, 0.5F, 0.75F, 0.25F});
}

/// Asking how it would convolve makes it read its databases. The activation is compiled at run time.
void call_miopen(const Calls& call) {
  constexpr int kFloat = 1, kConvolution = 0, kAbsolute = 5, kWidth = 8;
  constexpr std::size_t kCount = std::size_t{kWidth} * kWidth;
  Handle handle = call.create("miopenCreate");
  Handle image = call.create("miopenCreateTensorDescriptor");
  Handle filter = call.create("miopenCreateTensorDescriptor");
  Handle convolution = call.create("miopenCreateConvolutionDescriptor");
  Handle activation = call.create("miopenCreateActivationDescriptor");
  call("miopenSet4dTensorDescriptor", image, kFloat, 1, 1, kWidth, kWidth);
  call("miopenSet4dTensorDescriptor", filter, kFloat, 1, 1, 1, 1);
  call("miopenInitConvolutionDescriptor", convolution, kConvolution, 0, 0, 1, 1, 1, 1);
  std::size_t solutions = 0;
  call("miopenConvolutionForwardGetSolutionCount", handle, filter, image, convolution, image, &solutions);
  call("miopenSetActivationDescriptor", activation, kAbsolute, 1.0, 1.0, 1.0);
  float* result = call.filled(kCount, kZero);
  call("miopenActivationForward", handle, activation, &kOne, image, call.filled(kCount, -4.0F), &kZero, image,
       result);
  call.expect(result, std::vector<float>(kCount, 4.0F));
}

/// A sum over one rank.
void call_rccl(const Calls& call) {
  constexpr int kFloat = 7, kSum = 0, kSystemError = 2, kInternalError = 3;
  // One rank needs no network and little memory.
  for (const char* setting :
       {"NCCL_SOCKET_IFNAME=lo", "NCCL_IB_DISABLE=1", "NCCL_P2P_DISABLE=1", "NCCL_SHM_DISABLE=1",
        "NCCL_RAS_ENABLE=0", "NCCL_MAX_NCHANNELS=1", "NCCL_MIN_NCHANNELS=1", "NCCL_BUFFSIZE=65536",
        "RCCL_MSCCL_ENABLE=0", "RCCL_MSCCLPP_ENABLE=0"})
    putenv(const_cast<char*>(setting));
  int device = 0;
  call("hipGetDevice", &device);
  Handle rank = nullptr;
  const int status = call.status_of("ncclCommInitAll", &rank, 1, &device);
  // With these it says that it lacks sockets or shared memory, or cannot make out how the machine is wired.
  if (status == kSystemError || status == kInternalError)
    throw Obstacle("it does not start on this machine (status " + std::to_string(status) + ")");
  Calls::require_success("ncclCommInitAll", status);
  float* sum = call.filled(1, kZero);
  call("ncclAllReduce", call.filled(1, 11.0F), sum, std::size_t{1}, kFloat, kSum, rank, nullptr);
  call.expect(sum, {11.0F});
}

struct LibraryCall {
  const char* name;
  /// The catalogue's names for it, and for a library that only wraps it.
  std::array<std::string_view, 2> keys;
  const char* symbol;  ///< By which the loaded file is known.
  void (*call)(const Calls&);
};

constexpr auto kLibraryCalls = std::to_array<LibraryCall>({
    {"rocBLAS", {"rocblas"}, "rocblas_sgemm", call_rocblas},
    {"hipBLAS", {"hipblas"}, "hipblasSgemm", call_hipblas},
    // The older interface, before ROCm 6, has other enumerations and lacks this call.
    {"hipBLASLt", {"hipblaslt"}, "hipblasLtMatrixTransform", call_hipblaslt},
    {"rocSOLVER", {"rocsolver", "hipsolver"}, "rocsolver_spotf2", call_rocsolver},
    {"rocSPARSE", {"rocsparse", "hipsparse"}, "rocsparse_sgthr", call_rocsparse},
    {"rocRAND", {"rocrand", "hiprand"}, "rocrand_generate_uniform", call_rocrand},
    {"rocFFT", {"rocfft", "hipfft"}, "rocfft_execute", call_rocfft},
    {"MIOpen", {"miopen"}, "miopenActivationForward", call_miopen},
    {"RCCL", {"rccl"}, "ncclAllReduce", call_rccl},
});

}  // namespace

void call_libraries(const Runtime& runtime, const Pairs<Job>& job) {
  const std::vector<std::string> linked = job.all(Job::call);
  const std::vector<std::string> omitted = job.all(Job::omit);
  for (const LibraryCall& entry : kLibraryCalls) {
    if (std::ranges::find_first_of(linked, entry.keys) == linked.end()) continue;
    const std::vector<Library> loaded = definers_of(entry.symbol);
    if (loaded.empty()) {
      report(Event::remark,
             std::string(entry.name) + " was not checked: nothing that is loaded has " + entry.symbol);
    }
    for (const Library& library : loaded) {
      if (std::ranges::find(omitted, library.path) != omitted.end()) continue;
      const Calls calls{runtime, library, job.contains(Job::executes)};
      const std::string step = std::string("call ") + entry.name + " (" + library.path + ")";
      try {
        if (attempt(step, library.path, [&] { entry.call(calls); })) report(Event::called, entry.name);
      } catch (const Obstacle& obstacle) {
        report(Event::remark, std::string(entry.name) + " was not checked: " + obstacle.what());
      }
    }
  }
}

}  // namespace rocwheel::probe
