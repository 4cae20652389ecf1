package dev.stepline.connectors.folder;

import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.AvroBlocks;
import dev.stepline.schemas.AvroHeader;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.avro.TimelineRecord;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.function.ObjLongConsumer;

/** Reads part of a stored {@code timeline.avro}, by the offsets of Avro's blocks. */
public record TimelineBlocks(Storage folder, long sizeBytes) {
  /** The most that one request to the store fetches. */
  private static final int WINDOW_BYTES = 4 << 20;

  /** Enough for Avro's header. */
  private static final int HEAD_BYTES = 32 << 10;

  public static TimelineBlocks of(Storage folder) {
    Storage.Stamp stamp = folder.stampOf(RunFolder.TIMELINE);
    if (stamp == null) {
      throw new BadInputException(folder.locationOf(RunFolder.TIMELINE) + ": no such file");
    }
    return new TimelineBlocks(folder, stamp.sizeBytes());
  }

  /** Gives each record of the blocks that begin in this span, with its block's offset. */
  public void read(long fromOffset, long toOffset, ObjLongConsumer<TimelineRecord> taker) {
    try (Input in = new Input(fromOffset, toOffset)) {
      AvroHeader header = new AvroHeader(in);
      long start = Math.max(fromOffset, header.sizeBytes());
      in.offset = start;
      var blocks = new AvroBlocks<>(header, TimelineRecord.class, in);
      for (long offset = start; offset < toOffset; offset = start + blocks.offset()) {
        var block = blocks.next();
        if (block == null) {
          return;
        }
        for (TimelineRecord record : block.requireWhole()) {
          taker.accept(record, offset);
        }
      }
    } catch (UncheckedIOException takersOwn) {
      throw takersOwn;
    } catch (IOException | RuntimeException e) {
      throw BadInputException.of(folder.locationOf(RunFolder.TIMELINE), e);
    }
  }

  private final class Input extends InputStream {
    private final long fromOffset;
    private final long toOffset;
    private byte[] window = new byte[0];
    private long windowOffset;
    private long offset;

    Input(long fromOffset, long toOffset) {
      this.fromOffset = fromOffset;
      this.toOffset = toOffset;
    }

    @Override
    public int read(byte[] into, int at, int most) throws IOException {
      if (offset >= sizeBytes) {
        return -1;
      } else if (offset < windowOffset || offset >= windowOffset + window.length) {
        long wanted = offset < fromOffset ? HEAD_BYTES : Math.max(HEAD_BYTES, toOffset - offset);
        window = folder.read(RunFolder.TIMELINE, offset, (int) Math.min(WINDOW_BYTES, wanted));
        windowOffset = offset;
      }
      int start = (int) (offset - windowOffset);
      int count = Math.min(most, window.length - start);
      System.arraycopy(window, start, into, at, count);
      offset += count;
      return window.length == 0 ? -1 : count;
    }

    @Override
    public int read() throws IOException {
      byte[] one = new byte[1];
      return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
    }
  }
}
