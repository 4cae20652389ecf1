package dev.stepline.producers.input;

import dev.stepline.producers.spool.Sequence;
import dev.stepline.schemas.avro.OperatorEntry;
import org.jspecify.annotations.Nullable;

/**
 * The host side of one trace. Null is unknown.
 *
 * @param process the pid, or 0
 * @param beginNs when its first operator, range, call or GPU work began
 * @param hostNs the self CPU time of all its operators, annotated ranges and calls
 * @param operators empty unless tables were asked for; the ranks are not filled in
 */
public record HostTotals(
    long process,
    @Nullable Long beginNs,
    @Nullable Long endNs,
    @Nullable Long hostNs,
    Sequence<OperatorEntry> operators) {}
