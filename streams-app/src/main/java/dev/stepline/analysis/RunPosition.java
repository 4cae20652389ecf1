package dev.stepline.analysis;

import dev.stepline.analysis.intake.StreamPosition;
import java.util.List;

/**
 * How far the streams of an open run have come.
 *
 * @param settleNs how far they must all get past a step for it to come out; 0 in a finite run
 * @param streams none while batches wait for the run's record
 */
public record RunPosition(String runId, long settleNs, List<StreamPosition> streams) {}
