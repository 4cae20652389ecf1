package dev.stepline.schemas;

import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.RunRecord;
import org.apache.avro.Schema;
import org.apache.avro.specific.SpecificRecord;

/** What all batch types share. */
public final class Batches {
  public static final int MOST_RANKS = 1024;

  private Batches() {}

  public static BatchHeader headerOf(SpecificRecord batch) {
    Schema.Field header = batch.getSchema().getField("header");
    if (header == null) {
      throw new BadInputException(batch.getSchema().getName() + " is not a batch");
    }
    return (BatchHeader) batch.get(header.pos());
  }

  /** The key of a run's record or of a batch. */
  public static String runIdOf(SpecificRecord event) {
    return event instanceof RunRecord run ? run.getRunId() : headerOf(event).getRunId();
  }
}
