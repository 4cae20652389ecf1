package dev.stepline.connectors.simulation;

import org.jspecify.annotations.Nullable;

/**
 * What another program's simulation says of one kernel.
 *
 * @param label how the simulator came by it, such as {@code exact} or {@code dedup:6207}
 * @param source {@code traced} or {@code propagated}
 * @param name the kernel's, mangled
 */
public record SimulatedKernel(
    double durationNs, @Nullable String label, @Nullable String source, @Nullable String name) {}
