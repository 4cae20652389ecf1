// For tests only. One copy stands in for libcuda.so.1, and others for Accel-Sim's NVBit tools.
// They only keep their switches, which fake_cuda.py reads.
int profiler_on;
int instrumentation_on = 1;

int cuCtxSynchronize(void) { return 0; }
int cuProfilerStart(void) { return !(profiler_on = 1); }
int cuProfilerStop(void) { return profiler_on = 0; }

void enable_nvbit_instrumentation(void) { instrumentation_on = 1; }
void disable_nvbit_instrumentation(void) { instrumentation_on = 0; }
