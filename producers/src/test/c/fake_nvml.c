/* NVML without a GPU, compiled against NVIDIA's header so that layouts and ids are the real ones:
 *
 *   gcc -shared -fPIC -I FOLDER_OF_NVML_H fake_nvml.c -o libnvidia-ml.so.1
 *
 * FAKE_NVML_GPUS, a variable or else a macro, is the number of GPUs (default 2). With
 * -DFAKE_NVML_OLD the newer symbols are missing. Every reading differs from every other.
 * The fake_ functions are for tests. Not for several threads at once.
 */
#include <limits.h>
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifndef FAKE_NVML_GPUS
#define FAKE_NVML_GPUS 2
#endif
#define MOST_GPUS 64
#define MOST_RULES 64
#define GIB (1ULL << 30)
#define MIG_UUID "MIG-simulated-slice"

struct nvmlDevice_st {
  unsigned index;
};

/* By function name, or "field ID", or "gpu INDEX". */
struct rule {
  char name[64];
  nvmlReturn_t status;
  int calls;
};

static struct nvmlDevice_st devices[MOST_GPUS], mig_instance;
static struct rule rules[MOST_RULES];
static int rule_count, users, gpus_override = -1;
static unsigned gpu_count, has_nvswitch, pids[MOST_GPUS];
static long long fixed_us, counters_began_us;

static struct rule *find_rule(const char *name) {
  for (int i = 0; i < rule_count; i++) {
    if (strcmp(rules[i].name, name) == 0) return &rules[i];
  }
  return NULL;
}

static nvmlReturn_t status_of(const char *name) {
  struct rule *rule = find_rule(name);
  if (!rule) return NVML_SUCCESS;
  rule->calls++;
  return rule->status;
}

static nvmlReturn_t status_of_numbered(const char *kind, unsigned number) {
  char name[32];
  if (rule_count == 0) return NVML_SUCCESS;
  snprintf(name, sizeof name, "%s %u", kind, number);
  return status_of(name);
}

static long long now_us(void) {
  struct timespec now;
  if (fixed_us) return fixed_us;
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

/* From now on the name answers with this status, and its calls are counted. */
void fake_answer(const char *name, nvmlReturn_t status) {
  struct rule *rule = find_rule(name);
  if (!rule) {
    if (rule_count == MOST_RULES) abort();
    rule = &rules[rule_count++];
    snprintf(rule->name, sizeof rule->name, "%s", name);
    rule->calls = 0;
  }
  rule->status = status;
}

int fake_calls(const char *name) { return find_rule(name) ? find_rule(name)->calls : -1; }
int fake_users(void) { return users; }
void fake_set_gpus(int count) { gpus_override = count; }
void fake_set_time(long long epoch_us) { fixed_us = epoch_us; }
void fake_set_process(int gpu, unsigned pid) { pids[gpu] = pid; }
void fake_set_nvswitch(void) { has_nvswitch = 1; }
void fake_restart_counters(void) { counters_began_us = now_us(); }

void fake_reset(void) {
  rule_count = users = has_nvswitch = 0;
  memset(pids, 0, sizeof pids);
  gpus_override = -1;
}

#define TRY(call)                              \
  do {                                         \
    nvmlReturn_t status = (call);              \
    if (status != NVML_SUCCESS) return status; \
  } while (0)
#define REQUIRE(condition) TRY((condition) ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT)
#define ENTER() TRY(users > 0 ? status_of(__func__) : NVML_ERROR_UNINITIALIZED)
#define ENTER_DEVICE()                                        \
  ENTER();                                                    \
  REQUIRE(device >= devices && device < devices + gpu_count); \
  TRY(status_of_numbered("gpu", device->index))

static nvmlReturn_t print(char *out, unsigned length, const char *text) {
  if (strlen(text) >= length) return NVML_ERROR_INSUFFICIENT_SIZE;
  strcpy(out, text);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlInit_v2(void) {
  const char *variable = getenv("FAKE_NVML_GPUS");
  TRY(status_of(__func__));
  gpu_count = gpus_override >= 0 ? gpus_override : variable ? atoi(variable) : FAKE_NVML_GPUS;
  REQUIRE(gpu_count <= MOST_GPUS);
  for (unsigned i = 0; i < gpu_count; i++) devices[i].index = i;
  counters_began_us = now_us();
  users++;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void) {
  users--;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length) {
  ENTER();
  return print(version, length, "580.65.06");
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
  ENTER();
  *count = gpu_count;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
  ENTER();
  REQUIRE(index < gpu_count);
  TRY(status_of_numbered("gpu", index));
  *device = &devices[index];
  return NVML_SUCCESS;
}

/* Knows one MIG instance, which lies on the last GPU. */
nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device) {
  ENTER();
  if (strcmp(uuid, MIG_UUID) != 0) return NVML_ERROR_NOT_FOUND;
  *device = &mig_instance;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t mig, nvmlDevice_t *device) {
  ENTER();
  REQUIRE(mig == &mig_instance);
  *device = &devices[gpu_count - 1];
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length) {
  char text[32];
  ENTER_DEVICE();
  REQUIRE(length >= NVML_DEVICE_UUID_V2_BUFFER_SIZE);
  snprintf(text, sizeof text, "GPU-simulated-%u", device->index);
  return print(uuid, length, text);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length) {
  ENTER_DEVICE();
  REQUIRE(length >= NVML_DEVICE_NAME_V2_BUFFER_SIZE);
  return print(name, length, "Simulated GPU");
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization) {
  ENTER_DEVICE();
  *utilization = (nvmlUtilization_t){.gpu = 97 - device->index, .memory = 31 + device->index};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
  ENTER_DEVICE();
  *memory = (nvmlMemory_t){
      .total = 80 * GIB, .free = 9 * GIB - device->index, .used = 71 * GIB + device->index};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts) {
  ENTER_DEVICE();
  *milliwatts = 412000 + device->index;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned *milliwatts) {
  ENTER_DEVICE();
  *milliwatts = 700000 + device->index;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long *mj) {
  ENTER_DEVICE();
  *mj = 9000000000ULL + device->index + (now_us() - counters_began_us) * 412 / 1000;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                      unsigned *celsius) {
  ENTER_DEVICE();
  REQUIRE(sensor == NVML_TEMPERATURE_GPU);
  *celsius = 51 + device->index;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *mhz) {
  ENTER_DEVICE();
  REQUIRE(type == NVML_CLOCK_SM || type == NVML_CLOCK_MEM);
  *mhz = (type == NVML_CLOCK_SM ? 1980 : 2619) + device->index;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       unsigned long long *reasons) {
  ENTER_DEVICE();
  *reasons = nvmlClocksEventReasonSyncBoost;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type,
                                         nvmlEccCounterType_t counter, unsigned long long *count) {
  ENTER_DEVICE();
  REQUIRE(counter == NVML_VOLATILE_ECC);
  REQUIRE(type == NVML_MEMORY_ERROR_TYPE_CORRECTED || type == NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
  *count = (type == NVML_MEMORY_ERROR_TYPE_CORRECTED ? 5000000000ULL : 6000000000ULL) +
           device->index;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperatureThreshold(nvmlDevice_t device,
                                               nvmlTemperatureThresholds_t type,
                                               unsigned *celsius) {
  ENTER_DEVICE();
  REQUIRE(type == NVML_TEMPERATURE_THRESHOLD_SLOWDOWN ||
          type == NVML_TEMPERATURE_THRESHOLD_GPU_MAX);
  *celsius = type == NVML_TEMPERATURE_THRESHOLD_SLOWDOWN ? 89 : 87;
  return NVML_SUCCESS;
}

static nvmlReturn_t pci_of(unsigned index, nvmlPciInfo_t *pci) {
  *pci = (nvmlPciInfo_t){.domain = 1, .bus = 0x40 + index, .pciDeviceId = 0x233010de};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci) {
  ENTER_DEVICE();
  return pci_of(device->index, pci);
}

/* GPUs 0 and 1, 2 and 3 and so on share a PCIe switch, and two of their four links are up. */
nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t device, nvmlDevice_t other,
                                                 nvmlGpuTopologyLevel_t *level) {
  ENTER_DEVICE();
  *level = (device->index ^ 1) == other->index ? NVML_TOPOLOGY_SINGLE : NVML_TOPOLOGY_SYSTEM;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, nvmlEnableState_t *up) {
  ENTER_DEVICE();
  REQUIRE(link < 4);
  *up = link % 2 ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t device, unsigned link,
                                                 nvmlPciInfo_t *pci) {
  ENTER_DEVICE();
  REQUIRE(link == 1 || link == 3);
  return pci_of(has_nvswitch ? MOST_GPUS : device->index ^ 1, pci);
}

nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t device, unsigned link,
                                                 nvmlIntNvLinkDeviceType_t *type) {
  ENTER_DEVICE();
  REQUIRE(link == 1 || link == 3);
  *type = has_nvswitch ? NVML_NVLINK_DEVICE_TYPE_SWITCH : NVML_NVLINK_DEVICE_TYPE_GPU;
  return NVML_SUCCESS;
}

/* Process 1 is on every GPU, as a display server might be. */
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_t *processes) {
  ENTER_DEVICE();
  if (*count < 2) return NVML_ERROR_INSUFFICIENT_SIZE;
  processes[0] = (nvmlProcessInfo_t){.pid = 1, .usedGpuMemory = GIB};
  processes[1] = (nvmlProcessInfo_t){.pid = pids[device->index], .usedGpuMemory = 69 * GIB};
  *count = pids[device->index] ? 2 : 1;
  return NVML_SUCCESS;
}

#ifndef FAKE_NVML_OLD
/* PCIe moves 1 and 2 GB/s in counters that wrap at 32 bits; NVLink 30 and 40 million KiB/s. */
static nvmlReturn_t read_field(nvmlFieldValue_t *field) {
  unsigned long long elapsed_us = now_us() - counters_began_us;
  field->timestamp = now_us();
  field->latencyUsec = 7;
  field->value.ullVal = ULLONG_MAX;
  TRY(status_of_numbered("field", field->fieldId));
  switch (field->fieldId) {
    case NVML_FI_DEV_PCIE_COUNT_TX_BYTES:
    case NVML_FI_DEV_PCIE_COUNT_RX_BYTES:
      field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
      field->value.uiVal =
          elapsed_us * (field->fieldId == NVML_FI_DEV_PCIE_COUNT_TX_BYTES ? 1000 : 2000);
      return NVML_SUCCESS;
    case NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX:
    case NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX:
      REQUIRE(field->scopeId == UINT_MAX);
      field->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
      field->value.ullVal =
          UINT_MAX - 1000 +
          elapsed_us * (field->fieldId == NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX ? 30 : 40);
      return NVML_SUCCESS;
    default:
      return NVML_ERROR_NOT_SUPPORTED;
  }
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *fields) {
  ENTER_DEVICE();
  for (int i = 0; i < count; i++) fields[i].nvmlReturn = read_field(&fields[i]);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
  ENTER_DEVICE();
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  memory->total = 80 * GIB;
  memory->reserved = GIB;
  memory->free = 9 * GIB - device->index;
  memory->used = 70 * GIB + device->index;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t device, nvmlTemperature_t *temperature) {
  ENTER_DEVICE();
  if (temperature->version != nvmlTemperature_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  REQUIRE(temperature->sensorType == NVML_TEMPERATURE_GPU);
  temperature->temperature = 61 + device->index;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
                                                    unsigned long long *reasons) {
  ENTER_DEVICE();
  *reasons = nvmlClocksEventReasonApplicationsClocksSetting;
  return NVML_SUCCESS;
}
#endif
