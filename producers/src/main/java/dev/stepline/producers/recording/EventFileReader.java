package dev.stepline.producers.recording;

import dev.stepline.producers.input.FileContents;
import dev.stepline.producers.input.FormatReader;
import dev.stepline.producers.input.InputFile;
import dev.stepline.schemas.AvroBlocks;
import dev.stepline.schemas.AvroHeader;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.RecordingFile;
import dev.stepline.schemas.avro.RawMessage;
import dev.stepline.schemas.avro.RecordedEvent;
import dev.stepline.schemas.avro.RecordingEntry;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;

/** The file that {@code agent --out} writes. Its clock is the link's. */
public final class EventFileReader implements FormatReader {
  @Override
  public String format() {
    return "stepline-agent";
  }

  @Override
  public boolean recognises(InputFile file) {
    return file.head().startsWith("Obj\u0001") && file.head().contains(RecordingFile.VERSION_KEY);
  }

  @Override
  public void read(InputFile file, FileContents into) throws IOException {
    try (InputStream in = new BufferedInputStream(Files.newInputStream(file.plainPath()))) {
      AvroHeader header = new AvroHeader(in);
      AvroBlocks<RecordingEntry> blocks = RecordingFile.blocks(header, in);
      if (!RecordingFile.AGENT.equals(header.text(RecordingFile.WRITER_KEY))) {
        throw new BadInputException(
            "it is part of a recording; give its folder alone to replay, steps, findings or compare");
      }
      RecordingFile.Scan scan = RecordingFile.scan(blocks, entry -> add(entry, into));
      into.count(Counter.DAMAGED_FRAMES, scan.damagedStretches() + (scan.cutOff() ? 1 : 0));
    }
    if (into.recorded().size() == 0) {
      throw new BadInputException("the agent's file holds no run: no worker had connected");
    }
  }

  private static void add(RecordingEntry entry, FileContents into) {
    if (entry.getContent() instanceof RawMessage) {
      into.count(Counter.DAMAGED_FRAMES, 1);
    } else {
      into.recorded().add(new RecordedEvent(entry.getContent()));
    }
  }
}
