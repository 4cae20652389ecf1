/* A GPU that computes nothing: libcuda.so.1 and cuBLASLt in one library, for calibrating. Each call
 * checks its buffers and moves the GPU's clock by what the rates below make it cost.
 *
 * FAKE_GPU chooses a fault: "busy", "turing" (no BF16 or FP8), "no-fp8-kernel" or "wrong-sums".
 */
#include <cuda.h>
#include <library_types.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const double READ_BYTES_PER_NS = 3000, COPY_BYTES_PER_NS = 2600;
static const double TO_GPU_BYTES_PER_NS = 55, TO_HOST_BYTES_PER_NS = 50;
static const double EMPTY_KERNEL_NS = 2500;

typedef struct {
  size_t bytes;
  unsigned every_word;
} Buffer;

/* An address is a buffer's number from 1, above 40 bits of offset. */
static Buffer buffers[8];
static unsigned buffer_count;
static double now_ns;
static int has_context;

static int has_fault(const char *name) {
  const char *fault = getenv("FAKE_GPU");
  return fault && strcmp(fault, name) == 0;
}

static Buffer *holding(CUdeviceptr address, size_t bytes) {
  uint64_t number = address >> 40, offset = address - (number << 40);
  if (number < 1 || number > buffer_count || offset + bytes > buffers[number - 1].bytes) return NULL;
  return &buffers[number - 1];
}

static CUresult spend(int valid, double time_ns) {
  now_ns += time_ns;
  return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuInit(unsigned flags) { return spend(flags == 0, 0); }

CUresult cuDriverGetVersion(int *version) {
  *version = 12080;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  *count = 1;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
  snprintf(name, length, "Simulated GPU");
  return spend(device == 0, 0);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  int capability = has_fault("turing") ? 75 : 90;
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? capability / 10 : capability % 10;
  return spend(device == 0, 0);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  *context = (CUcontext)&has_context;
  return spend(device == 0, 0);
}

CUresult cuCtxSetCurrent(CUcontext context) {
  has_context = context == (CUcontext)&has_context;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) { return CUDA_SUCCESS; }

CUresult cuMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
  *total_bytes = 80ULL << 30;
  *free_bytes = has_fault("busy") ? 8ULL << 30 : 79ULL << 30;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  if (!has_context) return CUDA_ERROR_INVALID_CONTEXT;
  if (buffer_count == sizeof buffers / sizeof *buffers) return CUDA_ERROR_OUT_OF_MEMORY;
  buffers[buffer_count].bytes = bytes;
  *address = (CUdeviceptr)++buffer_count << 40;
  return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void **address, size_t bytes) {
  *address = malloc(bytes);
  return *address ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemsetD32(CUdeviceptr to, unsigned word, size_t words) {
  Buffer *buffer = holding(to, 4 * words);
  if (buffer && buffer->bytes == 4 * words) buffer->every_word = word;
  return spend(buffer != NULL, 0);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) {
  Buffer *buffer = holding(from, bytes);
  for (size_t i = 0; buffer && i < bytes / 4; i++) ((unsigned *)to)[i] = buffer->every_word;
  return spend(buffer != NULL, bytes / TO_HOST_BYTES_PER_NS);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
  return spend(from && holding(to, bytes), bytes / TO_GPU_BYTES_PER_NS);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
  return stream ? CUDA_ERROR_INVALID_HANDLE : cuMemcpyHtoD(to, from, bytes);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return spend(to && holding(from, bytes) && !stream, bytes / TO_HOST_BYTES_PER_NS);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return spend(holding(to, bytes) && holding(from, bytes) && !stream, 2 * bytes / COPY_BYTES_PER_NS);
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  *event = calloc(1, sizeof now_ns);
  return spend(!(flags & CU_EVENT_DISABLE_TIMING), 0);
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  *(double *)event = now_ns;
  return spend(!stream, 0);
}

CUresult cuEventSynchronize(CUevent event) { return spend(event != NULL, 0); }

/* JCuda binds the first version, which CUDA 13's header renames. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *ms, CUevent begin, CUevent end) {
  *ms = (*(double *)end - *(double *)begin) / 1e6;
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *ptx) {
  *module = (CUmodule)strdup(ptx);
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  char entry[64];
  snprintf(entry, sizeof entry, ".entry %s(", name);
  *function = (CUfunction)strdup(name);
  return strstr((const char *)module, entry) ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned grid_y, unsigned grid_z,
                        unsigned threads, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra) {
  int plain = grid_y * grid_z * block_y * block_z == 1 && !shared_bytes && !stream && !extra;
  if (strcmp((const char *)function, "nothing") == 0) return spend(plain, EMPTY_KERNEL_NS);
  size_t read_bytes = (size_t)blocks << 18, written_bytes = (size_t)blocks * threads * 4;
  Buffer *words = holding(*(CUdeviceptr *)arguments[0], read_bytes);
  Buffer *sums = holding(*(CUdeviceptr *)arguments[1], written_bytes);
  if (!words || !sums || threads != 256) return CUDA_ERROR_ILLEGAL_ADDRESS;
  sums->every_word = has_fault("wrong-sums") ? 0 : 256 * words->every_word;
  return spend(plain, (read_bytes + written_bytes) / READ_BYTES_PER_NS);
}

/* cuBLASLt's header comes only with its 400 MB library, so these are declared here. */
enum { INVALID_VALUE = 7, NOT_SUPPORTED = 15 };

typedef struct {
  cudaDataType type;
  uint64_t rows, columns;
} Layout;

size_t cublasLtGetVersion(void) { return 130101; }

static int make(void **made) {
  *made = calloc(1, sizeof(Layout));
  return has_context ? 0 : INVALID_VALUE;
}

int cublasLtCreate(void **handle) { return make(handle); }

int cublasLtMatmulPreferenceCreate(void **preference) { return make(preference); }

int cublasLtMatmulDescCreate(void **operation, int compute_type, cudaDataType scale_type) {
  return compute_type == 68 && scale_type == CUDA_R_32F ? make(operation) : INVALID_VALUE;
}

typedef struct {
  int transposed;
  int8_t fast_sums;
} Product;

int cublasLtMatmulDescSetAttribute(Product *product, int attribute, const void *value, size_t bytes) {
  if (attribute == 3 && bytes == 4) {
    memcpy(&product->transposed, value, bytes);
  } else if (attribute == 25 && bytes == 1) {
    memcpy(&product->fast_sums, value, bytes);
  } else {
    return INVALID_VALUE;
  }
  return 0;
}

int cublasLtMatmulPreferenceSetAttribute(size_t *room, int attribute, const size_t *value, size_t bytes) {
  *room = *value;
  return attribute == 1 && bytes == 8 ? 0 : INVALID_VALUE;
}

int cublasLtMatrixLayoutCreate(Layout **layout, cudaDataType type, uint64_t rows, uint64_t columns,
                               uint64_t stride) {
  *layout = malloc(sizeof **layout);
  **layout = (Layout){type, rows, columns};
  return stride >= rows ? 0 : INVALID_VALUE;
}

int cublasLtMatmulAlgoGetHeuristic(void *handle, Product *product, Layout *a, Layout *b, Layout *c,
                                   Layout *d, size_t *room, int wanted, size_t *result, int *found) {
  if (!handle || wanted != 1 || a->type != b->type || c->type != d->type) return INVALID_VALUE;
  int fp8 = a->type == CUDA_R_8F_E4M3;
  if (fp8 ? product->transposed != 1 : a->type != d->type) return NOT_SUPPORTED;
  memset(result, 0, 96);
  *result = *room;
  *found = !(fp8 && has_fault("no-fp8-kernel"));
  return 0;
}

static int fits(CUdeviceptr address, const Layout *layout) {
  size_t value_bytes = layout->type == CUDA_R_8F_E4M3 ? 1 : 2;
  return holding(address, value_bytes * layout->rows * layout->columns) != NULL;
}

int cublasLtMatmul(void *handle, Product *operation, const float *alpha, CUdeviceptr a, Layout *of_a,
                   CUdeviceptr b, Layout *of_b, const float *beta, CUdeviceptr c, Layout *of_c,
                   CUdeviceptr d, Layout *of_d, const size_t *needed_bytes, CUdeviceptr workspace,
                   size_t workspace_bytes, void *stream) {
  if (!handle || !operation || stream || *alpha != 1 || *beta != 0) return INVALID_VALUE;
  if (!fits(a, of_a) || !fits(b, of_b) || !fits(c, of_c) || !fits(d, of_d)) return INVALID_VALUE;
  if (workspace_bytes < *needed_bytes || !holding(workspace, workspace_bytes)) return INVALID_VALUE;
  double flops_per_ns = of_a->type == CUDA_R_8F_E4M3 ? 1300e3 : of_a->type == CUDA_R_16F ? 680e3 : 700e3;
  if (of_a->type == CUDA_R_8F_E4M3 && !operation->fast_sums) flops_per_ns *= 0.8;
  now_ns += 2.0 * of_d->rows * of_d->columns * of_a->rows / flops_per_ns;
  return 0;
}
